"""Keeps searching and building, in every run on this machine, apart from timing on it.

Any number of threads and processes may work at once, or time at once, but not both. The locks are
the kernel's, so they end with their holder.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

_PATIENCE = 600  # Beyond this the holder is taken to be frozen.
_POLL = 0.005


class HostGate:
    def __init__(self) -> None:
        # Not this process's temporary folder: all users' runs must meet here.
        self._folder = Path(os.environ.get("ORCHESTRATE_LOCKS") or "/tmp")

    def working(self) -> AbstractContextManager[None]:
        return self._enter("working", other_side="timing")

    def timing(self) -> AbstractContextManager[None]:
        return self._enter("timing", other_side="working")

    @contextlib.contextmanager
    def _enter(self, side: str, other_side: str) -> Iterator[None]:
        with contextlib.ExitStack() as inside:
            # Whoever waits holds the turnstile, so a busy other side cannot starve them.
            with self._lock("turnstile", fcntl.LOCK_EX):
                with self._lock(other_side, fcntl.LOCK_EX):
                    pass
                inside.enter_context(self._lock(side, fcntl.LOCK_SH))
            yield

    @contextlib.contextmanager
    def _lock(self, name: str, mode: int) -> Iterator[None]:
        fd = _open_shared(self._folder / f".orchestrate-{name}.lock")
        try:
            give_up_at = time.monotonic() + _PATIENCE
            while not _try_lock(fd, mode) and time.monotonic() < give_up_at:
                time.sleep(_POLL)
            yield
        finally:
            os.close(fd)


def _open_shared(path: Path) -> int:
    # Linux refuses O_CREAT on another user's file in /tmp, even one that exists.
    with contextlib.suppress(FileExistsError):
        fd = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(fd, 0o444)
        return fd
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def _try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
