"""Ways to reach a device: a shell on it, and TCP in both directions."""
