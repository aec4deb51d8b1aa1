"""Everything that touches TVM. It runs in the toolchain's Python, which may be as old as 3.10."""
