// All that the server needs of TVM. Each toolchain has its own binding.c.
#pragma once

#include <stdbool.h>

// Speaks TVM's RPC protocol until the client says goodbye, keeping its files in `folder`.
bool binding_serve(int client, const char *folder);
// Makes the client's current or next call fail with `message`.
void binding_send_error(int client, const char *message);
