"""A long campaign under random faults, and the count of what they cost."""
