// TVM's OpenCL device and modules.

#include "runtime/opencl/opencl_device_api.cc"
#include "runtime/opencl/opencl_module.cc"
#include "runtime/opencl/texture_pool.cc"
#include "runtime/source_utils.cc"
