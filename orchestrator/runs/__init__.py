"""The stages of a run, and campaigns of runs."""
