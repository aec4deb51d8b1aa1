"""The service's queue: what it admits, in which order, and the processes that do the work."""
