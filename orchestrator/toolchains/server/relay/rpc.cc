// TVM's RPC protocol, with the timer and the cache flush.

#include "runtime/minrpc/minrpc_logger.cc"
#include "runtime/profiling.cc"
#include "runtime/rpc/rpc_channel.cc"
#include "runtime/rpc/rpc_device_api.cc"
#include "runtime/rpc/rpc_endpoint.cc"
#include "runtime/rpc/rpc_local_session.cc"
#include "runtime/rpc/rpc_module.cc"
#include "runtime/rpc/rpc_server_env.cc"
#include "runtime/rpc/rpc_session.cc"
#include "runtime/rpc/rpc_socket_impl.cc"
