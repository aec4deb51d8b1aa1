// One client's session: a child process runs TVM, and this one watches over it.
#pragma once

// Returns when the child is gone and its folder removed. `timeout` is in seconds, and 0 for none.
void run_session(int client, double timeout, const char *work_dir, int listener, int tracker);
