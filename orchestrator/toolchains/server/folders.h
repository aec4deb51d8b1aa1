// The work folder of each session.
#pragma once

#include <limits.h>
#include <stdbool.h>

// Makes `path` with its parents, and gives its absolute name. Logs why if it cannot.
bool prepare_work_dir(const char *path, char absolute[PATH_MAX]);
bool make_session_folder(const char *work_dir, char folder[PATH_MAX]);
void remove_folder(const char *folder);
