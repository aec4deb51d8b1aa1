#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binding.h"
#include "folders.h"
#include "log.h"
#include "wire.h"

struct session {
  int client;
  double timeout;
  int listener;
  int tracker;
  sigset_t stop_signals;
  char folder[PATH_MAX];
};

static sigset_t signals_that_stop_us(void) {
  static const int CANDIDATES[] = {SIGTERM, SIGINT, SIGHUP};
  sigset_t signals;
  sigemptyset(&signals);
  for (size_t i = 0; i < sizeof CANDIDATES / sizeof *CANDIDATES; i++) {
    struct sigaction action;
    sigaction(CANDIDATES[i], NULL, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, CANDIDATES[i]);
  }
  return signals;
}

// The child stays in the server's process group, so that whoever ends the group ends both.
static _Noreturn void be_the_child(const struct session *session, pid_t server) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != server) _exit(EXIT_FAILURE);
  close(session->listener);
  if (session->tracker >= 0) close(session->tracker);
  sigprocmask(SIG_UNBLOCK, &session->stop_signals, NULL);
  // Crashes are a normal part of tuning, and their core files would fill a board's disk.
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  bool served = chdir(session->folder) == 0 && binding_serve(session->client, session->folder);
  _exit(served ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void report_timeout(const struct session *session) {
  // TVM's client knows a timeout by the first word.
  char message[96];
  snprintf(message, sizeof message, "RPCSessionTimeoutError: the session's %g s are over",
           session->timeout);
  log_line("%s", message);
  // A client that has stopped reading must not hold the server up.
  fcntl(session->client, F_SETFL, O_NONBLOCK);
  binding_send_error(session->client, message);
}

// `lifeline` is a pipe that only the child can write to, so it hangs up when the child ends.
static void supervise(const struct session *session, pid_t child, int lifeline) {
  enum { CHILD, CLIENT, STOP, COUNT };
  struct pollfd watched[COUNT] = {
      [CHILD] = {.fd = lifeline, .events = POLLIN},
      [CLIENT] = {.fd = session->client, .events = POLLRDHUP},
      [STOP] = {.fd = signalfd(-1, &session->stop_signals, SFD_CLOEXEC), .events = POLLIN},
  };
  instant deadline = session->timeout > 0 ? now() + (instant)(session->timeout * 1000) : NEVER;
  bool timed_out = !wait_for_any(watched, COUNT, deadline);
  if (watched[STOP].fd >= 0) close(watched[STOP].fd);

  int status = 0;
  kill(child, SIGKILL);
  waitpid(child, &status, 0);
  if (timed_out) {
    report_timeout(session);
  } else if (watched[CHILD].revents && WIFSIGNALED(status)) {
    log_line("the session died of signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
  }
}

static void fork_and_supervise(const struct session *session) {
  int lifeline[2];
  if (pipe2(lifeline, O_CLOEXEC) != 0) {
    log_line("cannot start a session: %s", strerror(errno));
    return;
  }
  pid_t server = getpid();
  pid_t child = fork();
  if (child == 0) be_the_child(session, server);
  if (child < 0) log_line("cannot start a session: %s", strerror(errno));
  close(lifeline[1]);
  if (child > 0) supervise(session, child, lifeline[0]);
  close(lifeline[0]);
}

void run_session(int client, double timeout, const char *work_dir, int listener, int tracker) {
  struct session session = {
      .client = client,
      .timeout = timeout,
      .listener = listener,
      .tracker = tracker,
      .stop_signals = signals_that_stop_us(),
  };
  // A signal to stop ends the session at once, but stays pending until the folder is gone.
  sigprocmask(SIG_BLOCK, &session.stop_signals, NULL);
  if (make_session_folder(work_dir, session.folder)) {
    fork_and_supervise(&session);
    remove_folder(session.folder);
  }
  sigprocmask(SIG_UNBLOCK, &session.stop_signals, NULL);
}
