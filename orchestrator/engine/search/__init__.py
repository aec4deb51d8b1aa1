"""Choosing what to measure next, for every tuner. Nothing here imports TVM."""
