"""What a tuner provides for each task. Its schedules are of a type that only it knows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from orchestrator.engine.measure.candidates import Candidate, Map
from orchestrator.engine.search.config import Config, Knobs
from orchestrator.engine.search.tiling import LoopExtents, Tiling
from orchestrator.messages.protocol import Trial


class Space(Protocol):
    """The schedules of one kernel."""

    @property
    def loop_extents(self) -> LoopExtents:
        """The kernel's loops and the limits of their splits. Like `tiled`, it is for CPUs only."""

    def tiled(self, tiling: Tiling) -> Any | None:
        """Return the schedule with this tiling, or None if TVM rejects it."""

    def tiled_candidates(self, tilings: Sequence[Tiling], parallel_map: Map) -> list[Candidate]:
        """Return the candidates with these tilings, without those that TVM rejects."""

    def tiling_of(self, record: str) -> Tiling:
        """Return the tiling of a record, which may be another workload's."""

    def candidate(self, schedule: Any) -> Candidate: ...


class ConfigSpace(ABC):
    """The part of a space that has families of schedules, whose members are configs."""

    @property
    @abstractmethod
    def templates(self) -> Mapping[str, Knobs]:
        """The knobs of each family, the default family first."""

    @property
    @abstractmethod
    def has_tilings(self) -> bool:
        """Whether the tuner's own schedules can be tried as well."""

    @abstractmethod
    def config_of(self, record: str) -> Config | None:
        """Return a record's config, or None if it is one of the tuner's own schedules."""

    @abstractmethod
    def completed(self, config: Config) -> Config: ...

    @abstractmethod
    def warm_start(self, records: list[str]) -> Config | None:
        """Return a config from the record of a kernel of nearly this shape, if there is one."""

    @abstractmethod
    def candidate(self, schedule: Any) -> Candidate: ...


class Evolution(Protocol):
    """TVM's own search in one space, led by a cost model that all tasks share."""

    def learn(self, trials: Sequence[Trial]) -> None: ...

    def evolve(self, count: int) -> Iterator[Any]:
        """Yield schedules, the most promising first. Some may have been measured before."""
