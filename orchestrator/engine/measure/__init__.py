"""Building and timing candidates, for every tuner."""
