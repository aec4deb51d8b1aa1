"""Starts one worker process for each submission, as its pools come free.

The store and the submissions' locks are the only state, so a new dispatcher goes on where a killed
one stopped. A lock is taken before its worker exists and is inherited by it, so no submission can
have two.
"""

import os
import shutil
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator import TOKEN_VARIABLE
from orchestrator.errors import OrchestratorError, RunError
from orchestrator.runs.queue.inventory_file import InventoryFile
from orchestrator.runs.queue.limits import Limits
from orchestrator.runs.queue.policy import decide
from orchestrator.runs.queue.state import QueueState, in_the_way_of_a_bench
from orchestrator.store.database import Database
from orchestrator.store.files import tail_of
from orchestrator.store.queue.submissions import Outcome, SubmissionRecord
from orchestrator.store.status import RunStatus

WORKER = [sys.executable, "-P", "-m", "orchestrator.runs.queue"]

_TICK_SECONDS = 1
_TICK_WITH_ORPHANS = 0.1
_MOST_CRASHES = 3
_TIME_TO_STOP = 20
# After a power cut, the devices may come back later than this machine.
_DEVICES_BOOT_WITHIN = 600


class Dispatcher:
    def __init__(
        self,
        database: Database,
        inventory: InventoryFile,
        limits: Limits,
        say: Callable[[str], None],
    ) -> None:
        self._database = database
        self._inventory = inventory
        self._limits = limits
        self._say = say
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._has_orphans = False
        self._woken = threading.Event()
        self._is_stopping = False
        self._started_at = time.time()

    def wake(self) -> None:
        self._woken.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Dispatch in a thread. Leaving interrupts the workers, whose jobs go back to the queue."""
        thread = threading.Thread(target=self._keep_dispatching, name="dispatcher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._is_stopping = True
            self.wake()
            thread.join()
            self._stop_workers()

    def _keep_dispatching(self) -> None:
        said = ""
        while not self._is_stopping:
            self._woken.clear()
            try:
                self._dispatch()
                said = ""
            except (OrchestratorError, OSError) as error:  # Such as a full disk, or an edit.
                if said != (said := str(error)):
                    self._say(f"no job can start: {error}")
            except Exception:  # noqa: BLE001 (a service that starts nothing must not seem well)
                traceback.print_exc()
                os._exit(1)
            self._woken.wait(_TICK_WITH_ORPHANS if self._has_orphans else _TICK_SECONDS)

    def _dispatch(self) -> None:
        self._collect_ended_workers()
        state, overlap = QueueState.read(self._database), self._inventory.overlap()
        decision = decide(state.due, state.running, overlap, self._limits.running)
        in_the_way = decision.ask_to_yield | in_the_way_of_a_bench(self._database, state, overlap)
        for entry in state.running:
            should_yield = entry.number in in_the_way
            if should_yield != bool(state.rows[entry.number]["should_yield"]):
                SubmissionRecord(self._database, entry.number).update(should_yield=should_yield)
        for number in decision.start:
            if number not in self._workers:  # One that has just yielded is still ending.
                self._start(SubmissionRecord(self._database, number))

    def _collect_ended_workers(self) -> None:
        """Put back the submissions whose workers died without a word."""
        ended = {n: each for n, each in self._workers.items() if each.poll() is not None}
        self._has_orphans = False
        sql = "SELECT number FROM submissions WHERE status = 'running'"
        for (number,) in self._database.query(sql):
            record = SubmissionRecord(self._database, number)
            if number in ended:
                self._note_crash(record, ended[number].returncode)
            elif number not in self._workers and record.lock.is_held:
                self._has_orphans = True  # An earlier service's worker is still stopping.
            elif number not in self._workers:
                record.requeue()
        for number, worker in ended.items():
            shutil.rmtree(SubmissionRecord(self._database, number).files_folder, ignore_errors=True)
            del self._workers[number]
            if worker.stdin:
                worker.stdin.close()

    def _note_crash(self, record: SubmissionRecord, exit_status: int) -> None:
        crashes = record.row["crashes"] + 1
        how = f"signal {-exit_status}" if exit_status < 0 else f"status {exit_status}"
        record.lock.log(f"its process ended with {how}")
        if crashes < _MOST_CRASHES:
            record.requeue(crashes=crashes)
            return
        last_words = tail_of(_stderr_of(record), 1)
        error = RunError(
            f"its process died {crashes} times, last with {how}",
            last_words or "The service's machine may have too little memory for this model.",
        )
        record.finish(Outcome(RunStatus.FAILED, error.exit_status, error=str(error)))

    def _start(self, record: SubmissionRecord) -> None:
        if record.lock.is_held:
            self._has_orphans = True
            return
        command = [*WORKER, str(record.number), f"--max-seconds={self._limits.seconds}"]
        if path := self._inventory.path:
            command.append(f"--devices={path}")
        is_from_before = record.row["submitted_at"] < self._started_at
        if is_from_before and time.time() < self._started_at + _DEVICES_BOOT_WITHIN:
            command.append("--retry-without-devices")
        environment = {**os.environ, "ORCHESTRATE_HOME": str(self._database.home)}
        environment.pop(TOKEN_VARIABLE, None)
        with record.lock.held() as lock, _stderr_of(record).open("ab") as stderr:
            if not record.begin_attempt():
                return
            # Never in the upload's folder, where a program might take a file for its own.
            self._workers[record.number] = worker = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=stderr,
                stderr=stderr,
                env=environment,
                pass_fds=[lock],
                start_new_session=True,
            )
        threading.Thread(target=self._wake_at_end, args=(worker,), daemon=True).start()

    def _wake_at_end(self, worker: subprocess.Popen[bytes]) -> None:
        worker.wait()
        self.wake()

    def _stop_workers(self) -> None:
        deadline = time.monotonic() + _TIME_TO_STOP
        for worker in self._workers.values():
            if worker.stdin:
                worker.stdin.close()
        for worker in self._workers.values():
            with suppress(subprocess.TimeoutExpired):
                worker.wait(max(0, deadline - time.monotonic()))
            worker.kill()


def _stderr_of(record: SubmissionRecord) -> Path:
    return record.lock.folder / "stderr.txt"
