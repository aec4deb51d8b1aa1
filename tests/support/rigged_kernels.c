// What the rigged compiler links into candidates. RIG is its folder.

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifdef SLOW

// Loading takes as many seconds as the file `pace` says. For the first half of them the process
// goes by the name "mid-trial", so that whoever sees that has time to strike.
__attribute__((constructor)) static void load_slowly(void) {
  FILE *pace = fopen(RIG "/pace", "r");
  if (!pace) return;
  int seconds = 0;
  if (fscanf(pace, "%d", &seconds) != 1) seconds = 0;
  fclose(pace);

  char name[16];
  prctl(PR_GET_NAME, name);
  prctl(PR_SET_NAME, "mid-trial");
  usleep(seconds * 500000);
  prctl(PR_SET_NAME, name);
  usleep(seconds * 500000);
}

#else

static void own_up(const char *kind) {
  FILE *log = fopen(RIG "/bad-runs", "a");
  fprintf(log, "%s\n", kind);
  fclose(log);
}

// Takes the place of a MetaSchedule candidate's entry function.
int __tvm_ffi_main(void) {
#ifdef SEGFAULT
  own_up("segfault");
  return *(volatile int *)0;
#else
  own_up("spin");
  for (volatile int forever = 1; forever;) {
  }
  return 0;
#endif
}

#endif
