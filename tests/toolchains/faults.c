// Kernels that go wrong, under the names that each generation of TVM looks for.

#include <stdio.h>

int crash(void) { return *(volatile int *)0; }

int spin(void) {
  fclose(fopen("spinning", "w"));
  for (volatile int forever = 1; forever;) {
  }
  return 0;
}

int __tvm_ffi_crash(void) { return crash(); }
int __tvm_ffi_spin(void) { return spin(); }
