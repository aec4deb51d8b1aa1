"""auto_scheduler's SketchPolicy and XGBoost model, asked for one round at a time."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from tvm import auto_scheduler
from tvm.auto_scheduler.measure_record import load_record_from_string

from orchestrator.engine.relay import records
from orchestrator.engine.relay.schedule_rules import sketch_policy
from orchestrator.engine.relay.space import RelaySpace
from orchestrator.engine.search.rounds import WARM_UP_TRIALS
from orchestrator.messages.protocol import Trial

_ANCESTORS = 16


def shared_cost_model(threads: int, rng: random.Random) -> Any:
    model = auto_scheduler.XGBModel(
        num_warmup_sample=WARM_UP_TRIALS, seed=rng.randrange(1, 2**30), adaptive_training=True
    )
    model.xgb_params["nthread"] = threads
    return model


class RelayEvolution:
    def __init__(
        self, cost_model: Any, population: int, rng: random.Random, space: RelaySpace
    ) -> None:
        self._task = space.search_task
        self._cost_model = cost_model
        self._policy = sketch_policy(self._task, cost_model, population, rng.randrange(1, 2**30))
        self._fastest: list[Trial] = []

    def learn(self, trials: Sequence[Trial]) -> None:
        # A banned trial's record still holds its time, so the trial's own is taken.
        results = [records.result_of(trial.seconds) for trial in trials]
        self._cost_model.update([self._input(self._state(trial)) for trial in trials], results)
        timed = self._fastest + [trial for trial in trials if trial.seconds]
        self._fastest = sorted(timed, key=lambda trial: trial.seconds or 0)[:_ANCESTORS]

    def evolve(self, count: int) -> Iterator[Any]:
        states = list(self._policy.sample_initial_population())
        if len(self._cost_model.inputs) > WARM_UP_TRIALS:
            population = states + [self._state(trial) for trial in self._fastest]
            # TVM's answer includes measured states, so ask for more than is needed.
            states = self._policy.evolutionary_search(population, count + 2 * _ANCESTORS)
        return map(self._input, states)

    def _state(self, trial: Trial) -> Any:
        state = load_record_from_string(trial.record)[0].state
        return self._task.compute_dag.infer_bound_from_state(state).state_object

    def _input(self, state: Any) -> Any:
        return auto_scheduler.MeasureInput(self._task, state)
