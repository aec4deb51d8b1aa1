"""MetaSchedule's evolutionary search and XGBoost model, asked for one round at a time."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from tvm.s_tir import meta_schedule

from orchestrator.engine.relax.space import RelaxSpace
from orchestrator.engine.search.rounds import WARM_UP_TRIALS
from orchestrator.messages.protocol import Trial


def shared_cost_model(threads: int) -> Any:
    return meta_schedule.cost_model.XGBModel(
        num_warmup_samples=WARM_UP_TRIALS, early_stopping_rounds=10, num_tuning_cores=threads
    )


class RelaxEvolution:
    def __init__(
        self, cost_model: Any, population: int, threads: int, rng: random.Random, space: RelaxSpace
    ) -> None:
        self._space = space
        self._cost_model = cost_model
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

    def learn(self, trials: Sequence[Trial]) -> None:
        candidates, results = [], []
        for trial in trials:
            schedule = self._space.replay(trial.record)
            record = self._space.record(schedule, trial.seconds)
            candidates.append(meta_schedule.MeasureCandidate(schedule, record.args_info))
            results.append(meta_schedule.runner.RunnerResult(record.run_secs, None))
            if trial.seconds is not None:
                self._database.commit_tuning_record(record)
        self._cost_model.update(self._context, candidates, results)

    def evolve(self, count: int) -> Iterator[Any]:
        # TVM proposes measured schedules again, so ask for more than is needed.
        self._context.pre_tuning(
            3 * count, 3 * count, database=self._database, cost_model=self._cost_model
        )
        candidates = self._context.generate_measure_candidates() or []
        self._context.post_tuning()
        return (candidate.sch for candidate in candidates)
