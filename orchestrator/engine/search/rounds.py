"""The rounds of a search. Which task gets the next one is the tuner's choice."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from time import monotonic
from typing import Any

import numpy as np

from orchestrator.engine.measure.candidates import CandidateMeasurer
from orchestrator.engine.search.config_proposer import ConfigProposer
from orchestrator.engine.search.proposer import MOST_EVOLVED_ON_A_CPU, Proposer
from orchestrator.engine.search.space import ConfigSpace, Evolution, Space
from orchestrator.engine.search.tasks import history_of
from orchestrator.engine.search.vector_unit import VectorUnit
from orchestrator.messages.protocol import Task, Trial, Tune

WARM_UP_TRIALS = 64
"""The number of samples below which a cost model's scores are little better than chance."""

_EVOLVING_FRACTION = 0.15  # The most time for evolving, while the descent has anything to try.
_FIRST_ROUND_ON_A_CPU = 6
_FIRST_ROUND_OF_A_WARM_START = 2  # The transferred tiling, and the default one to compare.
_ROUNDS_FOR_A_FIRST_TIME = 3
_LEAST_POPULATION = 8
_MOST_LEARNT_ON_A_CPU = 128  # At a time. Each costs more than to propose it did.


def population_for(round_size: int, unit: VectorUnit | None) -> int:
    """Return a population size that evolves within one round. TVM's 512 or 2048 take minutes."""
    evolved = min(round_size, MOST_EVOLVED_ON_A_CPU) if unit else round_size
    return max(_LEAST_POPULATION, 2 * evolved)


class Rounds:
    def __init__(
        self,
        spaces: Mapping[Task, Space],
        evolution_in: Callable[[Any], Evolution],
        unit: VectorUnit | None,
        request: Tune,
        measure: CandidateMeasurer,
        rng: random.Random,
    ) -> None:
        readers = list(spaces.values())[:1] if unit else []
        self._related = [space.tiling_of(record) for space in readers for record in request.related]
        self._spaces = spaces
        self.proposers: dict[Task, Proposer | ConfigProposer] = {}
        for task, space in spaces.items():
            evolve = partial(self._evolve, task)
            tilings = Proposer(space, evolve, unit, rng, self._related, measure.parallel_map)
            self.proposers[task] = (
                ConfigProposer(space, tilings, request.related)
                if isinstance(space, ConfigSpace)
                else tilings
            )
        self._evolution_of = cache(lambda task: evolution_in(spaces[task]))
        self.exhausted: set[Task] = set()
        self._measure = measure
        self._early_stopping = request.early_stopping or np.inf
        self._is_cpu = unit is not None
        self._trial_count = 0
        self._started, self._seconds_evolving = monotonic(), 0.0
        self._learnt_count = 0
        self._unlearnt: defaultdict[Task, list[Trial]] = defaultdict(list)
        for task in spaces:
            self._note(task, history_of(task.workload, request))

    @property
    def size(self) -> int:
        """The number of trials in a round, which is zero once the budget is spent."""
        return self._measure.batch_size(len(self.proposers))

    def first_pass(self) -> None:
        """Get a time for each task that has none, from the heaviest down."""
        for _ in range(_ROUNDS_FOR_A_FIRST_TIME):
            for task, proposer in self.proposers.items():
                if self.size and not proposer.top_k and task not in self.exhausted:
                    self.start(task)
            self.finish()
        self.exhausted.update(task for task, each in self.proposers.items() if not each.top_k)

    def start(self, task: Task) -> None:
        """Start a round for the task, and return as soon as there is room for another."""
        proposer, size = self.proposers[task], self.size
        if proposer.stale >= self._early_stopping:
            self.exhausted.add(task)
            return
        if self._is_cpu and not proposer.top_k:
            enough = _FIRST_ROUND_OF_A_WARM_START if proposer.warm_start else _FIRST_ROUND_ON_A_CPU
            size = min(size, max(enough, self._measure.device_count))
        others = [each for each in self.proposers.values() if self._is_cpu and each is not proposer]
        elsewhere = [*self._related, *filter(None, (each.best_tiling for each in others))]
        candidates = proposer.propose(size, elsewhere, self._can_evolve)
        if candidates:
            self._measure.start(task, candidates, partial(self._note, task))
        elif size:
            self.exhausted.add(task)

    def finish(self) -> None:
        self._measure.finish()

    @property
    def _can_evolve(self) -> bool:
        is_affordable = self._seconds_evolving <= _EVOLVING_FRACTION * (monotonic() - self._started)
        return is_affordable and self._trial_count >= WARM_UP_TRIALS

    def _evolve(self, task: Task, count: int) -> Iterator[Any]:
        """Train the cost model on the task's new trials, and yield evolved schedules.

        The model learns from other tasks only while it warms up.
        """
        started = monotonic()
        for each in dict.fromkeys([task, *self._unlearnt]):
            if each == task or self._learnt_count < 2 * WARM_UP_TRIALS:
                trials = self._to_learn(self._unlearnt.pop(each, []))
                self._evolution_of(each).learn(trials)
                self._learnt_count += len(trials)
        schedules = self._evolution_of(task).evolve(count)
        self._seconds_evolving += monotonic() - started
        yield from schedules

    def _to_learn(self, trials: list[Trial]) -> list[Trial]:
        """Thin out a wide pool's trials evenly, from the fastest to the slowest."""
        if not self._is_cpu or len(trials) <= _MOST_LEARNT_ON_A_CPU:
            return trials
        ranked = sorted(trials, key=lambda trial: trial.seconds or math.inf)
        return ranked[:: math.ceil(len(trials) / _MOST_LEARNT_ON_A_CPU)]

    def _note(self, task: Task, trials: Sequence[Trial]) -> None:
        self.proposers[task].note(trials)
        space, trials = self._spaces[task], [trial for trial in trials if trial.record]
        if isinstance(space, ConfigSpace):  # TVM's cost model knows only TVM's schedules.
            trials = [trial for trial in trials if not space.config_of(trial.record)]
        self._trial_count += len(trials)
        if trials:
            self._unlearnt[task] += trials
