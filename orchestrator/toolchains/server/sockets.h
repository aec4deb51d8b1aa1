// TCP sockets. Each function returns a descriptor, or -1.
#pragma once

#include "wire.h"

// Takes the first free port in [first, end), and logs why if there is none.
int listen_on(const char *host, int first, int end, int *port);
int accept_client(int listener);
int connect_to(const char *host, int port, instant deadline);
