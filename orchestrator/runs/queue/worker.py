"""The process that makes one attempt at a submission, and stores how that ended.

It stops when its stdin closes, as when the service ends, and the submission is then queued again.
"""

import argparse
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import OrchestratorError, RunError, UnavailableError
from orchestrator.runs.context import RunContext, Stopped, start_work
from orchestrator.runs.heartbeat import periodic_write
from orchestrator.spec.reader.durations import format_duration
from orchestrator.store.database import Database, DiskFullError, StoreError
from orchestrator.store.queue.submissions import Outcome, SubmissionRecord
from orchestrator.store.run_lock import AlreadyRunning, RunLock
from orchestrator.store.status import RunStatus

_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 5
_TIME_TO_STOP = 15
_GRACE_SECONDS = 3600  # Past the limit, for building and measuring.
_RETRY_SECONDS = 20


@dataclass(frozen=True)
class Attempt:
    record: SubmissionRecord
    devices: Path | None
    seconds_left: float
    """Of the time for which a submission may run."""
    context: RunContext


Perform = Callable[[Attempt], Outcome]


def main(perform: Perform) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("number", type=int)
    parser.add_argument("--max-seconds", type=float, required=True)
    parser.add_argument("--devices", type=Path)
    parser.add_argument("--retry-without-devices", action="store_true")
    options = parser.parse_args()
    _Worker(SubmissionRecord(Database(), options.number), options).run(perform)
    os._exit(0)  # Work that was slow to stop ends with this process, as all that it started does.


class _Worker:
    def __init__(self, record: SubmissionRecord, options: argparse.Namespace) -> None:
        self._record = record
        self._options = options
        self._started: list[RunLock] = []
        self._context = RunContext(on_start=self._note_start, locks=(record.lock,))
        self._seconds_left = options.max_seconds - record.seconds_spent
        self._gives_up_at: float = time.monotonic() + self._seconds_left + _GRACE_SECONDS

    def run(self, perform: Perform) -> None:
        self._stop_with_the_service()
        attempt = Attempt(self._record, self._options.devices, self._seconds_left, self._context)
        with periodic_write("attempt", _HEARTBEAT_SECONDS, lambda _: self._record.beat()):
            outcome = self._supervise(start_work(lambda: perform(attempt)))
        shutil.rmtree(self._record.files_folder, ignore_errors=True)
        if outcome:
            self._store(outcome)

    def _stop_with_the_service(self) -> None:
        def wait_for_the_end(pipe: int) -> None:
            os.read(pipe, 1)
            self._context.interrupt.set()

        threading.Thread(target=wait_for_the_end, args=(os.dup(0),), daemon=True).start()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.signal(signal.SIGTERM, lambda *_: self._context.interrupt.set())

    def _note_start(self, lock: RunLock) -> None:
        if not self._started:  # A campaign starts before its runs.
            self._record.update(run=lock.id)
        self._started.append(lock)

    def _supervise(self, result: Future[Outcome]) -> Outcome | None:
        """Return how the work ended, or None if that is stored already."""
        interrupt = self._context.interrupt
        while wait([result], _POLL_SECONDS).not_done and not interrupt.is_set():
            with suppress(StoreError):  # The work itself reports that.
                row = self._record.row
                if row["should_yield"]:
                    self._context.log("making way for a short job")
                if row["cancelled_by"] or row["should_yield"] or self._is_overdue:
                    interrupt.set()
        try:
            return result.result(_TIME_TO_STOP)
        except TimeoutError:
            if result.done():
                raise
            return Outcome(RunStatus.INTERRUPTED, Stopped.exit_status)
        except AlreadyRunning as other:
            self._context.log(f"waiting for {other.lock.id}, which is the same run, to end")
            self._record.wait_for_run(other.lock.id)
            return None
        except DiskFullError as error:  # It would fail every job in the queue.
            self._context.log(f"error: {error}")
            return Outcome(RunStatus.QUEUED, error.exit_status)
        except OrchestratorError as error:
            return Outcome(RunStatus(error.status), error.exit_status, error=str(error))

    @property
    def _is_overdue(self) -> bool:
        return time.monotonic() > self._gives_up_at

    def _store(self, outcome: Outcome) -> None:
        record, log = self._record, self._context.log
        if outcome.status == RunStatus.INTERRUPTED:
            self._store_interruption(replace(outcome, error=None))
            return
        lacks_devices = outcome.exit_status == UnavailableError.exit_status
        if outcome.error:
            log(f"error: {outcome.error}")
        if outcome.status == RunStatus.QUEUED or (
            lacks_devices and self._options.retry_without_devices
        ):
            log(f"back in the queue, to be tried again in {_RETRY_SECONDS} s")
            record.requeue(not_before=time.time() + _RETRY_SECONDS)
        else:
            record.finish(outcome)

    def _store_interruption(self, outcome: Outcome) -> None:
        record, lock = self._record, self._started[0] if self._started else None
        if lock and (request := lock.cancellation):  # As by `cancel` on the service's machine.
            record.update(cancelled_by=request.by or "somebody")
        if by := record.row["cancelled_by"]:
            if lock and not lock.cancellation:
                lock.cancel(by)  # The run's own page then says who it was.
            record.finish(outcome)
        elif self._is_overdue:
            limit = format_duration(self._options.max_seconds)
            error = RunError(f"it ran for over the limit of {limit}", "Its trials are kept.")
            record.finish(Outcome(RunStatus.FAILED, error.exit_status, error=str(error)))
        else:
            self._context.log("back in the queue, to be resumed")
            record.requeue()
