"""The service's queue under faults, and the cost of a submission."""
