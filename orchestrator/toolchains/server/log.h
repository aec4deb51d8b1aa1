#pragma once

#include <stdio.h>

#define log_line(format, ...) fprintf(stderr, "tvm_rpc: " format "\n", ##__VA_ARGS__)
