// The graph executor, and the library functions that tuners and models call.

#include "runtime/contrib/random/random.cc"
#include "runtime/contrib/sort/sort.cc"
#include "runtime/graph_executor/graph_executor.cc"
#include "runtime/graph_executor/graph_executor_factory.cc"
