"""Proposes the schedules of one task to try next."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from orchestrator.engine.measure.candidates import Candidate, Map
from orchestrator.engine.search import default_tiling, moves
from orchestrator.engine.search.space import Space
from orchestrator.engine.search.tasks import REAL_GAIN
from orchestrator.engine.search.tiling import Tiling
from orchestrator.engine.search.vector_unit import VectorUnit
from orchestrator.messages.protocol import Trial

MOST_EVOLVED_ON_A_CPU = 16
"""Nothing else is proposed while the search evolves, and a wide pool would run dry."""

_TOP_K = 4  # The descent starts from several trials, since the fastest timing is partly luck.
_ATTEMPTS_PER_PROPOSAL = 20
_STALE_TO_EVOLVE = 24


class Ranking:
    """What has been proposed for one task, and the fastest of it."""

    def __init__(self) -> None:
        self.top_k: list[Trial] = []
        """The fastest trials, the best first."""
        self.stale = 0
        """The number of trials since the last real gain."""
        self._fingerprints: set[str] = set()

    @property
    def proposed(self) -> int:
        """The number of schedules so far, including stored trials and those in flight."""
        return len(self._fingerprints)

    @property
    def best_seconds(self) -> float | None:
        return self.top_k[0].seconds if self.top_k else None

    def note(self, trials: Iterable[Trial]) -> None:
        """Take in the results of trials."""
        for trial in trials:
            self._fingerprints.add(trial.fingerprint)
            self.stale += 1
            if trial.seconds is None:
                continue
            if not self.best_seconds or trial.seconds < REAL_GAIN * self.best_seconds:
                self.stale = 0
            ranked = sorted([*self.top_k, trial], key=lambda each: each.seconds or 0)
            self.top_k = ranked[:_TOP_K]

    def fresh(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        """Yield the candidates that have not been proposed before, and count them as proposed."""
        for candidate in candidates:
            if candidate.fingerprint not in self._fingerprints:
                self._fingerprints.add(candidate.fingerprint)
                yield candidate


class Proposer(Ranking):
    def __init__(
        self,
        space: Space,
        evolve: Callable[[int], Iterator[Any]],
        unit: VectorUnit | None,
        rng: random.Random,
        stored: Sequence[Tiling],
        parallel_map: Map,
    ) -> None:
        """Start a search. `stored` are the best tilings of other kernels, from earlier runs."""
        super().__init__()
        self._space = space
        self._evolve = evolve
        self._unit = unit
        self._rng = rng
        self._stored = stored
        self._parallel_map = parallel_map
        self._tilings: set[Tiling] = set()
        self._unevolved = 0

    @property
    def best_tiling(self) -> Tiling | None:
        return self._space.tiling_of(self.top_k[0].record) if self.top_k else None

    @cached_property
    def warm_start(self) -> Tiling | None:
        """The tiling transferred from a similar workload of an earlier run, if there is one."""
        if not (self._unit and self._stored):
            return None
        loop_extents = self._space.loop_extents
        return moves.warm_start_tiling(
            self._stored, loop_extents, self._unit.suited_to(loop_extents)
        )

    def note(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            super().note([trial])
            self._unevolved = self._unevolved + 1 if self.stale else 0

    def propose(self, size: int, elsewhere: Sequence[Tiling], can_evolve: bool) -> list[Candidate]:
        """Return up to `size` new candidates. `elsewhere` are other kernels' best tilings."""
        if self._unit is None:
            return list(islice(self._fresh(self._evolve(size)), size))
        loop_extents, attempts = self._space.loop_extents, _ATTEMPTS_PER_PROPOSAL * size
        unit = self._unit.suited_to(loop_extents)
        most_evolved = min(size, MOST_EVOLVED_ON_A_CPU)
        evolved = filter(self._builds_quickly, self._fresh(self._evolve(most_evolved)))
        first = filter(None, [self.warm_start, default_tiling.default_tiling(loop_extents, unit)])
        transferred = self._promising(moves.transferred(elsewhere, loop_extents)[:3], unit)
        guessed = (
            default_tiling.random_tiling(loop_extents, unit, self._rng) for _ in range(attempts)
        )
        # Evolving costs as much as building a round, so it waits until the descent has stalled.
        evolves = can_evolve and self._unevolved >= _STALE_TO_EVOLVE
        if evolves:
            self._unevolved = -size
        chosen = self._tiled(first, size)
        chosen += self._tiled(transferred, size - len(chosen))
        chosen += self._tiled(guessed, min(size // 8, size - len(chosen)))
        chosen += islice(evolved, min(size // 2 if evolves else 0, size - len(chosen)))
        chosen += self._tiled(self._local_search(unit, attempts), size - len(chosen))
        chosen += self._tiled(guessed, size - len(chosen))
        if len(chosen) < most_evolved:
            chosen += islice(evolved, size - len(chosen))
        return chosen

    def _local_search(self, unit: VectorUnit, attempts: int) -> Iterator[Tiling]:
        """Yield neighbours of the fastest tilings, except those with a much worse tile."""
        starts = [self._space.tiling_of(trial.record) for trial in self.top_k]
        loop_extents, rng = self._space.loop_extents, self._rng
        # TVM's search also makes schedules of other structures, such as split reductions.
        starts = [start for start in starts if start.loop_extents == loop_extents]
        for _ in range(attempts if starts else 0):
            start = rng.choices(starts, [2**-rank for rank in range(len(starts))])[0]
            moved = moves.step(start, loop_extents, unit, rng)
            if rng.random() < 0.3:
                moved = moves.step(moved, loop_extents, unit, rng)
            if unit.score(moved.tile) >= moves.LEAST_RELATIVE_SCORE * unit.score(start.tile):
                yield moved

    def _promising(self, tilings: Iterable[Tiling], unit: VectorUnit) -> Iterator[Tiling]:
        least = moves.LEAST_RELATIVE_SCORE * unit.score(unit.default_tile(self._space.loop_extents))
        return (tiling for tiling in tilings if unit.score(tiling.tile) >= least)

    def _builds_quickly(self, candidate: Candidate) -> bool:
        """Return False for an unrolled split reduction with untiled outputs: it takes minutes."""
        tiling = self._space.tiling_of(candidate.record(None))
        is_short = tiling.unroll < self._space.loop_extents.limits.long_unroll
        return bool(tiling.outputs) or not tiling.reductions or is_short

    def _tiled(self, tilings: Iterator[Tiling], count: int) -> list[Candidate]:
        """Return up to `count` new candidates, and take no more tilings than those need."""
        found: list[Candidate] = []
        while batch := list(islice(self._untried(tilings), count - len(found))):
            found += self.fresh(self._space.tiled_candidates(batch, self._parallel_map))
        return found

    def _untried(self, tilings: Iterator[Tiling]) -> Iterator[Tiling]:
        for tiling in tilings:
            if tiling not in self._tilings:
                self._tilings.add(tiling)
                yield tiling

    def _fresh(self, schedules: Iterable[Any]) -> Iterator[Candidate]:
        return self.fresh(map(self._space.candidate, schedules))
