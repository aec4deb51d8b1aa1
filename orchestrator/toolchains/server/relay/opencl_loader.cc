// TVM's wrapper, which opens the device's OpenCL library on first use, so that no SDK is needed.

#include <dlfcn.h>

#include <cstring>

// The wrapper asks for libOpenCL.so, a name that Linux has only with a development package.
static void* open_opencl_library(const char* name, int flags) {
  void* library = dlopen(name, flags);
  if (library || std::strcmp(name, "libOpenCL.so") != 0) return library;
  return dlopen("libOpenCL.so.1", flags);
}

#define dlopen open_opencl_library
#include "runtime/opencl/opencl_wrapper/opencl_wrapper.cc"
