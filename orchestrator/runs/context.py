"""Gives running work its output, its timeouts and its signal to stop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from orchestrator.errors import OrchestratorError
from orchestrator.farm.concurrency import PollSchedule
from orchestrator.store.run_lock import RunLock
from orchestrator.store.status import RunStatus
from orchestrator.timeouts import DEFAULT_TIMEOUTS, Timeouts
from orchestrator.toolchains.heavy_work import GateWatcher, heavy_work

T = TypeVar("T")


class Stopped(OrchestratorError):
    """The user interrupted or cancelled the work."""

    exit_status = 130
    status = RunStatus.INTERRUPTED

    def __init__(self) -> None:
        super().__init__("interrupted", "Run the same command again to go on.")


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class RunContext:
    """What a command passes down to the work that it starts."""

    speak: Callable[[str], None] = _ignore
    """Shows a line to the user."""
    on_start: Callable[[RunLock], None] = _ignore
    """Is called with the lock of a campaign, and of each run, once that has an id."""
    on_quarantine: Callable[[str, str], None] = _ignore
    """Is called with a quarantined device's name and the reason."""
    interrupt: threading.Event = field(default_factory=threading.Event)
    locks: tuple[RunLock, ...] = ()
    """The locks of the campaign and the run that the work belongs to."""
    label: str = ""
    while_waiting: Callable[[], None] = _ignore
    """Is called about once a second during a wait at the host gate."""
    timeouts: Timeouts = DEFAULT_TIMEOUTS
    poll_schedule: PollSchedule = field(default_factory=PollSchedule)
    """Shared by all of a command's pools, so that their devices are counted together."""

    def within(self, lock: RunLock) -> "RunContext":
        """Return the context for work inside the campaign or run that holds this lock."""
        self.on_start(lock)
        return replace(self, locks=(*self.locks, lock))

    def labelled(self, label: str) -> "RunContext":
        return replace(self, label=f"{self.label}{label}: ")

    def say(self, text: str) -> None:
        """Log a line and show it to the user."""
        self.log(text)
        self.speak(self.label + text)

    def log(self, text: str) -> None:
        for lock in self.locks:
            lock.log(self.label + text)

    def gate_watcher(self) -> GateWatcher:
        """Return a watcher that reports long waits at the host gate, and stops if asked to."""

        def check() -> None:
            self.stop_if_asked()
            self.while_waiting()

        return GateWatcher(self.say, check, self.timeouts)

    def heavy_work(self) -> AbstractContextManager[None]:
        """Return a context in which no run times anything on this machine."""
        return heavy_work(self.gate_watcher(), self.timeouts)

    @property
    def should_stop(self) -> bool:
        return self.interrupt.is_set() or any(each.is_cancelled for each in self.locks)

    def stop_if_asked(self) -> None:
        if self.should_stop:
            raise Stopped


def start_work(work: Callable[[], T]) -> Future[T]:
    """Start work in a thread that does not keep the process alive, in case it is slow to stop."""

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:  # noqa: BLE001 (raised again in the caller's thread)
            result.set_exception(error)

    result: Future[T] = Future()
    threading.Thread(target=run, name="work", daemon=True).start()
    return result
