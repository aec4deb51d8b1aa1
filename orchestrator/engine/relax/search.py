"""MetaSchedule's evolutionary search and cost model, driven one round at a time.

Its own task schedulers give every task a full first round, overshoot the budget, and measure stored
candidates again, so the rounds are handed out here.
"""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from tvm.s_tir import meta_schedule

from orchestrator.engine.measure.candidates import Candidate, Measure
from orchestrator.engine.relax.kernels import kernel_recipe
from orchestrator.engine.relax.space import Space, fingerprint
from orchestrator.messages.protocol import Machine, Task, Trial

_WARM_UP_TRIALS = 64  # With fewer samples the cost model's scores are little better than chance.
_GUESSED_SHARE = 0.4  # Of each later round, to keep exploring.
_REMEMBERED_PER_TASK = 128  # Replaying records is slow, so a resumed search takes only the best.


def search(
    spaces: Mapping[Task, Space],
    machine: Machine,
    history: Sequence[Trial],
    measure: Measure,
    seed: int,
    threads: int,
) -> None:
    rng = random.Random(f"{seed} after {len(history)}")
    np.random.seed(rng.randrange(2**32))
    cost_model = meta_schedule.cost_model.XGBModel(
        num_warmup_samples=_WARM_UP_TRIALS, early_stopping_rounds=10, num_tuning_cores=threads
    )
    # TVM's 512 candidates in each of four generations take a minute; a round takes seconds.
    population = max(8, 2 * measure.batch_size(len(spaces)))
    searches = []
    for task, space in spaces.items():
        searches.append(_TaskSearch(task, space, cost_model, rng, threads, population))
        searches[-1].remember([trial for trial in history if trial.workload == task.workload])

    while searches and (size := measure.batch_size(len(spaces))):
        # `max` takes the first of equals, so the first pass goes from the heaviest task down.
        current = max(searches, key=lambda each: each.promise)
        schedules = current.propose(size)
        if not schedules:
            searches.remove(current)
            continue
        candidates = [
            Candidate(key, kernel_recipe(each.mod, machine), partial(current.space.write, each))
            for key, each in schedules.items()
        ]
        trials = zip(schedules.values(), measure(current.task, candidates), strict=True)
        current.learn([(schedule, trial) for schedule, trial in trials if trial])


class _TaskSearch:
    def __init__(
        self,
        task: Task,
        space: Space,
        cost_model: Any,
        rng: random.Random,
        threads: int,
        population: int,
    ) -> None:
        self.task = task
        self.space = space
        self._cost_model = cost_model
        self._rng = rng
        self._seen: set[str] = set()
        self._best = math.inf
        self._database = meta_schedule.database.MemoryDatabase()
        self._database.commit_workload(space.kernel)
        self._context = space.context(
            search_strategy=meta_schedule.search_strategy.EvolutionarySearch(
                population_size=population,
                init_measured_ratio=0.6,
                init_min_unmeasured=2,
                genetic_num_iters=2,
                eps_greedy=0.0,
            ),
            rand_state=rng.randrange(1, 2**31),
            num_threads=threads,
        )

    @property
    def promise(self) -> float:
        """The model's latency that one more trial may save. Gains shrink as trials are spent."""
        if self._best == math.inf:
            return math.inf if len(self._seen) < _WARM_UP_TRIALS else 0.0
        return self.task.weight * self._best / len(self._seen)

    def remember(self, history: Sequence[Trial]) -> None:
        self._seen.update(trial.fingerprint for trial in history)
        ranked = sorted(history, key=lambda trial: trial.seconds or math.inf)
        kept = ranked[:_REMEMBERED_PER_TASK]
        self.learn([(self.space.replay(trial.record), trial) for trial in kept])

    def propose(self, size: int) -> dict[str, Any]:
        """Up to `size` schedules that were never measured, by fingerprint."""
        trained = self._cost_model.data_size >= _WARM_UP_TRIALS and self._best < math.inf
        guessed = math.ceil(size * _GUESSED_SHARE) if trained else size
        guesses = self._unseen(self._guesses(attempts=4 * size))
        sources = chain(islice(guesses, guessed), self._unseen(self._evolved(size)), guesses)
        return dict(islice(sources, size))

    def learn(self, measured: Sequence[tuple[Any, Trial]]) -> None:
        candidates, results = [], []
        for schedule, trial in measured:
            record = self.space.record(schedule, trial.seconds)
            candidates.append(meta_schedule.MeasureCandidate(schedule, record.args_info))
            results.append(meta_schedule.runner.RunnerResult(record.run_secs, None))
            if trial.seconds is not None:
                self._database.commit_tuning_record(record)
                self._best = min(self._best, trial.seconds)
        self._cost_model.update(self._context, candidates, results)

    def _guesses(self, attempts: int) -> Iterator[Any]:
        if guesser := self.space.guesser:
            yield guesser.first()
            yield from (guesser.another(self._rng) for _ in range(attempts))

    def _evolved(self, size: int) -> Iterator[Any]:
        # It knows nothing of the guesses or of stored trials, so ask for more than is needed.
        self._context.pre_tuning(
            3 * size, 3 * size, database=self._database, cost_model=self._cost_model
        )
        candidates = self._context.generate_measure_candidates() or []
        self._context.post_tuning()
        yield from (candidate.sch for candidate in candidates)

    def _unseen(self, schedules: Iterator[Any]) -> Iterator[tuple[str, Any]]:
        for schedule in schedules:
            if schedule is not None and (key := fingerprint(schedule.mod)) not in self._seen:
                self._seen.add(key)
                yield key, schedule
