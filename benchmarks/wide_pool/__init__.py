"""A simulation of a pool with many devices and builders, around the real search."""
