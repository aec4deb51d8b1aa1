"""auto_scheduler's TaskScheduler, held to the budget."""

import random
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from tvm import auto_scheduler

from orchestrator.engine.measure.candidates import Candidate, Measure
from orchestrator.engine.relay import compat, records
from orchestrator.engine.relay.cost_model import TileAwareModel
from orchestrator.engine.relay.guesses import guesses
from orchestrator.engine.relay.kernels import kernel_recipe
from orchestrator.engine.tiling import LARGEST_FACTOR, VectorUnit
from orchestrator.messages.protocol import Task, Trial

_ENDLESS = 1 << 30  # The budget is `Measure`'s to keep.
_NO_TIME_YET = 1e10
_ROUNDS_FOR_A_FIRST_TIME = 3


def search(
    tasks: Mapping[Task, Any],
    vector_unit: VectorUnit | None,
    history: Sequence[Trial],
    measure: Measure,
    seed: int,
    threads: int,
) -> None:
    size = measure.batch_size(len(tasks))
    if not (size and tasks):
        return
    rng = random.Random(f"{seed} after {len(history)}")
    np.random.seed(rng.randrange(2**32))
    rounds = _Rounds(tasks, history, measure)
    if vector_unit:
        _try_guesses(tasks, vector_unit, rounds, measure, rng)
    if not measure.batch_size(len(tasks)):
        return
    builder, runner = compat.measure_through(rounds)
    options = auto_scheduler.TuningOptions(
        _ENDLESS, num_measures_per_round=size, verbose=0, builder=builder, runner=runner
    )
    with tempfile.NamedTemporaryFile("w", suffix=".json") as log:
        log.writelines(f"{trial.record}\n" for trial in rounds.trials.values())
        log.flush()
        cost_model = TileAwareModel(vector_unit, rng.randrange(1, 2**30), threads)
        cost_model.update_from_file(log.name)
        policies = [
            auto_scheduler.SketchPolicy(
                search_task,
                cost_model,
                params=_policy_parameters(size),
                seed=rng.randrange(1, 2**30),
                verbose=0,
                init_search_callbacks=[auto_scheduler.PreloadMeasuredStates(log.name)],
            )
            for search_task in tasks.values()
        ]
        _BudgetedScheduler(tasks, log.name, measure).tune(options, search_policy=policies)


def _try_guesses(
    tasks: Mapping[Task, Any],
    vector_unit: VectorUnit,
    rounds: "_Rounds",
    measure: Measure,
    rng: random.Random,
) -> None:
    """A first round for each task without one, in place of the scheduler's random round."""
    begun = {workload for workload, _ in rounds.trials}
    for task, search_task in tasks.items():
        size = measure.batch_size(len(tasks))
        is_due = size and task.workload not in begun
        if is_due and (inputs := guesses(search_task, vector_unit, size, rng)):
            rounds(inputs)


def _policy_parameters(round_size: int) -> dict[str, Any]:
    """TVM's 2048 candidates in each of four generations take minutes; a round takes seconds."""
    population = 12 * round_size
    return {
        "evolutionary_search_population": population,
        "evolutionary_search_num_iters": 3,
        "sample_init_min_population": min(32, population // 2),
        "max_vectorize_size": LARGEST_FACTOR,
    }


class _BudgetedScheduler(auto_scheduler.TaskScheduler):
    def __init__(self, tasks: Mapping[Task, Any], log_path: str, measure: Measure) -> None:
        weights = [task.weight for task in tasks]
        super().__init__(list(tasks.values()), weights, load_log_file=log_path, callbacks=[])
        self._measure = measure

    def _tune_task(self, task_idx: int) -> None:
        # TVM drops a task for good if its first round brings no valid time.
        for _ in range(_ROUNDS_FOR_A_FIRST_TIME):
            self.num_measures_per_round = self._measure.batch_size(len(self.tasks))
            if not self.num_measures_per_round:
                self.dead_tasks.update(range(len(self.tasks)))
                return
            super()._tune_task(task_idx)
            if self.best_costs[task_idx] < _NO_TIME_YET:
                return


class _Rounds:
    """Measures what a search policy picked."""

    def __init__(self, tasks: Mapping[Task, Any], history: Sequence[Trial], measure: Measure):
        self._tasks = {str(search_task.workload_key): task for task, search_task in tasks.items()}
        self._measure = measure
        self.trials = {(trial.workload, trial.fingerprint): trial for trial in history}

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        task = self._tasks[str(inputs[0].task.workload_key)]
        keys = [(task.workload, records.digest(records.steps_of(each))) for each in inputs]
        candidates = {
            key: Candidate(key[1], kernel_recipe(each), partial(records.write, each))
            for key, each in zip(keys, inputs, strict=True)
            if key not in self.trials
        }
        for trial in filter(None, self._measure(task, list(candidates.values()))):
            self.trials[trial.workload, trial.fingerprint] = trial
        return [
            records.result_of(trial.seconds if trial else None)
            for trial in map(self.trials.get, keys)
        ]
