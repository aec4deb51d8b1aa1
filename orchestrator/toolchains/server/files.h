// How both bindings turn the names that a client uses into paths.
#pragma once

#include <limits.h>
#include <stddef.h>

// Each returns NULL, or the error for the client. `name` need not be terminated.
const char *file_path(const char *folder, const char *name, size_t length, char path[PATH_MAX]);
const char *module_path(const char *folder, const char *name, size_t length, char path[PATH_MAX]);
