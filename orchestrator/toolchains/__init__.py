"""The two generations of TVM, the compilers for devices, and the runtime that is pushed to them."""
