"""The types that tuners exchange with the measuring code."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from orchestrator.messages.protocol import Task, Trial

Argument = tuple[tuple[int, ...], str]
"""A tensor's shape and dtype."""

MakeUp = Callable[[Sequence[Argument]], list[Any]]
"""A function that gives a device's tensors of made-up values, for a kernel to be timed on."""

BuildFn = Callable[[], tuple[Any, list[Argument]]]
"""A function that compiles one kernel. It is pickled and sent to a build worker."""

OnDone = Callable[[list[Trial]], None]
"""A callback for a round's trials, which are fewer than its candidates if the time ran out."""

Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Like `map`, but it may pickle the function and call it in other processes."""


@dataclass(frozen=True)
class Kernel:
    """A built candidate."""

    path: str
    arguments: list[Argument]
    build_seconds: float


@dataclass(frozen=True)
class Candidate:
    """A schedule that a tuner wants measured."""

    fingerprint: str
    build_fn: BuildFn
    record: Callable[[float | None], str]
    """Returns the candidate's line in the tuner's log, given its time."""


class CandidateMeasurer(Protocol):
    """Measures candidates within a budget, and reports each trial as it ends."""

    @property
    def device_count(self) -> int: ...

    @property
    def parallel_map(self) -> Map: ...

    def batch_size(self, task_count: int) -> int:
        """Return how many trials a round should have, or zero once the budget is spent."""

    def start(self, task: Task, candidates: Sequence[Candidate], on_done: OnDone) -> None:
        """Begin a round, and return once there is room for another.

        The callbacks of finished rounds run in the caller's thread, inside `start`, `finish_one`
        and `finish`.
        """

    def finish_one(self) -> None:
        """Wait for whichever round in flight ends first."""

    def finish(self) -> None:
        """Wait for the rounds in flight."""


def arguments_of(tensors: Iterable[Any]) -> list[Argument]:
    return [(tuple(map(int, tensor.shape)), str(tensor.dtype)) for tensor in tensors]
