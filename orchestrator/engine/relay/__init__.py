"""TVM 0.19: Relay, auto_scheduler and the graph executor."""
