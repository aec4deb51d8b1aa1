"""auto_scheduler's XGBoost model, behind a cheap look at each candidate's innermost tile."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tvm import auto_scheduler

from orchestrator.engine.relay import records
from orchestrator.engine.tiling import VectorUnit

_WARM_UP_TRIALS = 64
_SCORED_SHARE = 0.4  # Lowering a candidate for its features is most of the cost of a search.


class TileAwareModel(auto_scheduler.XGBModel):
    def __init__(self, vector_unit: VectorUnit | None, seed: int, threads: int) -> None:
        """Without a vector unit, as on a GPU, this is the plain model."""
        super().__init__(num_warmup_sample=_WARM_UP_TRIALS, seed=seed, adaptive_training=True)
        self.xgb_params["nthread"] = threads
        self._vector_unit = vector_unit

    def predict(self, task: Any, states: Sequence[Any]) -> np.ndarray:
        if self._vector_unit is None:
            return np.asarray(super().predict(task, states))
        merits = np.array([self._merit(task, state) for state in states])
        scores: np.ndarray = merits * np.random.uniform(0.8, 1.0, len(merits))
        if len(self.inputs) > _WARM_UP_TRIALS:
            promising = np.argsort(-scores)[: max(1, int(len(scores) * _SCORED_SHARE))]
            learned = super().predict(task, [states[int(n)] for n in promising])
            scores *= 0.01
            scores[promising] = learned * merits[promising] ** 0.25
        return scores

    def _merit(self, task: Any, state: Any) -> float:
        assert self._vector_unit is not None
        steps = records.steps_of(auto_scheduler.MeasureInput(task, state))
        tile = [split[4][-1] for split in records.spatial_splits(steps)]
        return self._vector_unit.merit(tile) if tile else 0.5
