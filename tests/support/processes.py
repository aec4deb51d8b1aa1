"""Finds the processes that a test started, however far they have strayed from their parent."""

import contextlib
import os
import secrets
import time

import psutil

VARIABLE = "ORCHESTRATE_TEST_MARK"


def wait_for(condition, seconds=60):
    """The first true answer of `condition`."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s: {condition}"
        time.sleep(0.05)
    return answer


class Mark:
    """An environment variable that children inherit. Give `env` to what the test starts."""

    def __init__(self):
        self.env = {VARIABLE: secrets.token_hex(8)}

    def processes(self, containing=""):
        """The living processes that carry the mark and have this in their command line."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if (
                    process.pid != os.getpid()
                    and process.environ().get(VARIABLE) == self.env[VARIABLE]
                    and containing in " ".join(process.cmdline())
                ):
                    found.append(process)
        return found

    def assert_none_left(self, seconds=10):
        """Any that are left are ended, so that a failing test leaks nothing."""
        deadline = time.monotonic() + seconds
        while (left := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.05)
        commands = []
        for process in left:
            with contextlib.suppress(psutil.Error):
                commands.append(" ".join(process.cmdline())[:200])
                process.kill()
        assert not commands, f"left running: {commands}"
