"""Locks the folder of a run or a campaign, which also has its log and its cancel request."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from orchestrator.errors import RunError, UnavailableError

_LOCK_ATTEMPTS = 20  # A reader holds the lock for an instant, to see whether it is free.


class AlreadyRunning(UnavailableError):
    def __init__(self, lock: "RunLock") -> None:
        super().__init__(
            f"{lock.id} is already running",
            f"Follow it with `orchestrate status {lock.id} --watch`,"
            f" or stop it with `orchestrate cancel {lock.id}`.",
        )
        self.lock = lock


@dataclass(frozen=True)
class Cancellation:
    """Who asked a run or a campaign to stop, and when. Early releases did not record who."""

    by: str
    at: float


@dataclass(frozen=True)
class RunLock:
    """The lock that the one writer of a run or a campaign holds."""

    id: str
    folder: Path

    @property
    def log_path(self) -> Path:
        return self.folder / "log.txt"

    @property
    def is_held(self) -> bool:
        """Whether a process holds the lock. The kernel releases it at a crash or a reboot."""
        try:
            with (self.folder / "lock").open() as lock:
                return not _try_lock(lock, fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    @property
    def is_cancelled(self) -> bool:
        return (self.folder / "cancel").exists()

    @property
    def cancellation(self) -> Cancellation | None:
        """The request to stop, which is kept until the work is resumed."""
        path = self.folder / "cancel"
        try:
            return Cancellation(path.read_text("utf-8", "replace"), path.stat().st_mtime)
        except FileNotFoundError:
            return None

    def cancel(self, by: str) -> None:
        """Ask the lock's holder to stop."""
        try:
            (self.folder / "cancel").write_text(by, "utf-8", "replace")
        except OSError as error:
            cause = f"cannot ask {self.id} to stop: {error.strerror}"
            raise RunError(cause, "Send its process SIGTERM, which does the same.") from None
        self.log(f"cancelled by {by}")

    def log(self, line: str) -> None:
        """Append a line to the log, with the time."""
        # A full disk is reported by the store, where it matters.
        with (
            contextlib.suppress(OSError),
            self.log_path.open("a", encoding="utf-8", errors="backslashreplace") as log,
        ):
            log.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}\n")

    @contextlib.contextmanager
    def held(self, *, is_a_start: bool = True) -> Iterator[int]:
        """Hold the lock for a block, or raise AlreadyRunning.

        A child process that inherits the yielded descriptor holds the lock until it ends. A start
        clears an earlier request to stop.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a") as lock:
            for _ in range(_LOCK_ATTEMPTS):
                if _try_lock(lock, fcntl.LOCK_EX):
                    break
                time.sleep(0.05)
            else:
                raise AlreadyRunning(self)
            if is_a_start:
                (self.folder / "cancel").unlink(missing_ok=True)
            yield lock.fileno()


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
