// The command line, which is that of TVM's own tvm_rpc.
#pragma once

#include <stdbool.h>

enum { MAX_NAME_LENGTH = 255 };

// Keys and addresses hold nothing that JSON would have to escape.
struct options {
  const char *host;
  int port;
  int port_end;
  char tracker_host[MAX_NAME_LENGTH + 1];
  int tracker_port;  // 0 without a tracker.
  const char *key;
  const char *custom_addr;  // NULL lets the tracker use the address it sees.
  const char *work_dir;
};

// Logs what is wrong, if anything is.
bool parse_options(int argc, char **argv, struct options *options);
