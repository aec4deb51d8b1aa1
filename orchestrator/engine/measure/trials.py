"""Turns candidates into trials, within a budget."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from orchestrator.engine.errors import EngineError, Overdue
from orchestrator.engine.measure.batch import Batch
from orchestrator.engine.measure.builder import DiskFull
from orchestrator.engine.measure.candidates import Candidate, Kernel, Map, OnDone
from orchestrator.engine.measure.device import Device
from orchestrator.engine.measure.device_tasks import DeviceTask
from orchestrator.engine.measure.measurer import Measurer
from orchestrator.engine.measure.session import Session
from orchestrator.messages.protocol import Task, Trial, TrialMeasured, Tune

_EARLY_STOP_RATIO = 2.0  # A first run this many times the best is not timed in full.
_LEAST_BATCH = 4
_USUAL_BATCH = 16
_ROUNDS_PER_TASK = 3  # So that most of the budget goes where the first pass shows it to pay.
_ROUNDS_AT_ONCE = 2  # While one is on the devices, the next is searched for and built.
_MOST_ROUNDS_AT_ONCE = 256
_GUESSED_TRIALS_PER_SECOND = 2


class Trials:
    """The `CandidateMeasurer` of a search. The tuner holds the host gate except while it waits."""

    def __init__(self, measurer: Measurer, request: Tune, variant_count: int) -> None:
        self._measurer = measurer
        self._left = self._trial_budget = math.inf if request.trials is None else request.trials
        # Even the least budget should leave a first round for each variant.
        self._least_batch = max(1, min(_LEAST_BATCH, self._trial_budget / variant_count))
        self._seconds = math.inf if request.seconds is None else request.seconds
        self._ends_at = time.monotonic() + self._seconds
        self._best: dict[str, float] = {}
        for trial in request.history:
            self._update_best(trial)
        self._searching = ExitStack()
        self._threads = ThreadPoolExecutor(_MOST_ROUNDS_AT_ONCE)
        self._in_flight: dict[Future[list[Trial]], OnDone] = {}
        self._unfinished = 0
        self._progress = threading.Condition()

    def __enter__(self) -> None:
        self._searching.enter_context(self._measurer.gate.working())

    def __exit__(self, *_exception: object) -> None:
        self._searching.close()
        self._threads.shutdown(wait=False)
        self._measurer.search_workers.stop()

    @property
    def device_count(self) -> int:
        return self._measurer.device_count

    @property
    def parallel_map(self) -> Map:
        return self._measurer.search_workers.map

    def batch_size(self, task_count: int) -> int:
        if time.monotonic() >= self._ends_at:
            return 0
        builders = self._measurer.builders.host_count + self._measurer.builders.cluster_count
        widest = max(_USUAL_BATCH, 2 * self.device_count, 2 * builders)
        trials_per_second = _GUESSED_TRIALS_PER_SECOND * min(self.device_count, builders)
        expected = min(self._trial_budget, self._seconds * trials_per_second)
        per_round = expected / (_ROUNDS_PER_TASK * max(1, task_count))
        return int(min(self._left, widest, max(self._least_batch, per_round)))

    def start(self, task: Task, candidates: Sequence[Candidate], on_done: OnDone) -> None:
        affordable = candidates[: int(min(self._left, len(candidates)))]
        self._left -= len(affordable)
        self._count(len(affordable))
        future = self._threads.submit(self._measure, task, affordable)
        self._in_flight[future] = on_done
        future.add_done_callback(lambda _: self._count(0))
        self._wait_until(self._has_room)

    def finish_one(self) -> None:
        before = len(self._in_flight)
        self._wait_until(lambda: len(self._in_flight) < max(1, before))

    def finish(self) -> None:
        self._wait_until(lambda: not self._in_flight)

    def _has_room(self) -> bool:
        """Return whether another round may start.

        Further rounds keep a large pool at work, and make up for those on a slow device.
        """
        enough = 2 * (self.device_count - 1) + self._measurer.builders.cluster_count
        wants_more = self._unfinished < enough and len(self._in_flight) < _MOST_ROUNDS_AT_ONCE
        return wants_more or len(self._in_flight) < _ROUNDS_AT_ONCE

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while True:
            for finished in [each for each in self._in_flight if each.done()]:
                self._in_flight.pop(finished)(finished.result())
            if condition():
                return
            self._searching.close()
            with self._progress:
                self._progress.wait_for(
                    lambda: condition() or any(each.done() for each in self._in_flight)
                )
            self._searching.enter_context(self._measurer.gate.working())

    def _count(self, change: int) -> None:
        with self._progress:
            self._unfinished += change
            self._progress.notify()

    def _measure(self, task: Task, candidates: Sequence[Candidate]) -> list[Trial]:
        trials = []
        batch = Batch(self._measurer, partial(self._time, task), candidates)
        while outcome := batch.next_outcome(self._ends_at):
            index, build, device_task = outcome
            trials.append(trial := _trial(task, candidates[index], build, device_task))
            self._update_best(trial)
            self._measurer.emit(TrialMeasured(trial))
            self._count(-1)
        return trials

    def _time(self, task: Task, kernel: Kernel, device: Device) -> float:
        slowness = self._measurer.drift.slowness(device)
        best = self._best.get(task.workload, math.inf)
        deadline = device.deadline(task.flops)
        seconds = device.call(
            deadline, Session.time_kernel, kernel, best * slowness * _EARLY_STOP_RATIO
        )
        if slowness > 1 and seconds / slowness < best:
            # One slow calibration must not make a candidate the best, so calibrate again.
            device.expire_calibration()
            slowness = min(slowness, self._measurer.drift.slowness(device))
        return seconds / slowness

    def _update_best(self, trial: Trial) -> None:
        if trial.seconds is not None:
            best = self._best.get(trial.workload, math.inf)
            self._best[trial.workload] = min(best, trial.seconds)


def _trial(
    task: Task, candidate: Candidate, build: Future[Kernel], device_task: DeviceTask[float] | None
) -> Trial:
    trial = partial(Trial, task.workload, candidate.fingerprint)
    try:
        trial = partial(trial, build_seconds=build.result().build_seconds)
        assert device_task
        trial = partial(trial, device=device_task.device, device_seconds=device_task.seconds)
        seconds = device_task.future.result()
    except DiskFull:
        raise
    except EngineError as failure:
        kind = f"{failure.step} {'timed out' if isinstance(failure, Overdue) else 'failed'}"
        retries = max(0, device_task.interruptions - 1) if device_task else 0
        return trial(candidate.record(None), None, kind, failure.detail, retries=retries)
    return trial(candidate.record(seconds), seconds, retries=device_task.interruptions)
