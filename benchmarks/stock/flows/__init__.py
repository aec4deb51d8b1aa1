"""Stock TVM's side of the benchmark: programs for a toolchain's Python, 3.10 or later."""
