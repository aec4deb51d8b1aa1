#include "folders.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "log.h"

enum { MAX_OPEN_FOLDERS = 16 };

static bool fits(int length) {
  if (length >= PATH_MAX) errno = ENAMETOOLONG;
  return length < PATH_MAX;
}

// What goes wrong here shows when the folder is used.
static void make_with_parents(const char *path) {
  char prefix[PATH_MAX];
  if (!fits(snprintf(prefix, sizeof prefix, "%s/", path))) return;
  for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(prefix, 0700);
    *slash = '/';
  }
}

bool make_session_folder(const char *work_dir, char folder[PATH_MAX]) {
  // Again each time, as something may sweep the temporary folder under a long-lived server.
  make_with_parents(work_dir);
  if (fits(snprintf(folder, PATH_MAX, "%s/session-XXXXXX", work_dir)) && mkdtemp(folder)) {
    return true;
  }
  log_line("cannot make a folder in %s: %s", work_dir, strerror(errno));
  return false;
}

bool prepare_work_dir(const char *path, char absolute[PATH_MAX]) {
  char trial[PATH_MAX];
  if (!make_session_folder(path, trial)) return false;
  remove_folder(trial);
  if (realpath(path, absolute)) return true;
  log_line("cannot use %s: %s", path, strerror(errno));
  return false;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  if (remove(path) != 0) log_line("cannot remove %s: %s", path, strerror(errno));
  return 0;
}

void remove_folder(const char *folder) {
  nftw(folder, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
