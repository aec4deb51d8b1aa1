"""Processes that apply schedules for the search, so that one thread does not limit a wide pool."""

import math
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from orchestrator.engine.errors import Crashed, Overdue
from orchestrator.engine.measure.workers import ForkServer, Worker
from orchestrator.states import Step

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 8
_LEAST_ITEMS = 32  # A narrow pool's rounds are smaller, and not worth the workers' memory.
_CHUNK = 8
_DEADLINE = 120


class SearchWorkers:
    """Its processes start on first use, and keep what they have cached until `stop`."""

    def __init__(self, fork_server: ForkServer, cores: int) -> None:
        self._workers = [Worker(fork_server) for _ in range(min(cores, _MOST_WORKERS))]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Return the function's result for each item. The function must be picklable."""
        if len(items) < _LEAST_ITEMS or len(self._workers) < 2:
            return _apply(function, items)
        count = math.ceil(len(items) / _CHUNK)
        chunks = [items[n * _CHUNK : (n + 1) * _CHUNK] for n in range(count)]
        with ThreadPoolExecutor(len(self._workers)) as threads:
            answers = list(threads.map(partial(self._in_a_worker, function), chunks))
        return [
            result
            for chunk, answer in zip(chunks, answers, strict=True)
            for result in answer or _apply(function, chunk)
        ]

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _in_a_worker(self, function: Callable[[T], R], items: Sequence[T]) -> list[R] | None:
        worker = self._idle.get()
        try:
            return worker.call(Step.SEARCH, _DEADLINE, _apply, function, items)
        except (Crashed, Overdue):  # The machine may have been short of memory, or suspended.
            return None
        finally:
            self._idle.put(worker)


def _apply(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(map(function, items))
