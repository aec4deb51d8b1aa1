"""Educated guesses: auto_scheduler's own samples, with their tiles replaced by likely ones."""

import random
from typing import Any

from tvm import auto_scheduler

from orchestrator.engine.relay import records
from orchestrator.engine.tiling import LARGEST_FACTOR, VectorUnit, split_reduction

_UNROLL = "auto_unroll_max_step$"


def guesses(task: Any, vector_unit: VectorUnit, count: int, rng: random.Random) -> list[Any]:
    """Up to `count` different measure inputs."""
    states = _samples(task, 4 * count + 16, auto_scheduler.RandomModel(), rng.randrange(1, 2**30))
    samples = [auto_scheduler.MeasureInput(task, state) for state in states]
    found: dict[str, Any] = {}
    for sample in sorted(samples, key=_rank, reverse=True):
        steps = _retiled(records.steps_of(sample), vector_unit, rng if found else None)
        found.setdefault(records.digest(steps), records.with_steps(sample, steps))
        if len(found) == count:
            break
    return list(found.values())


def default_state(task: Any, vector_unit: VectorUnit | None) -> Any | None:
    """For a task without a record. On a GPU it is only known to fit the hardware's limits."""
    if vector_unit:
        states = [guess.state for guess in guesses(task, vector_unit, 1, random.Random(0))]
    else:
        # Even untrained, this model rejects what does not fit.
        states = _samples(task, 16, auto_scheduler.XGBModel(), seed=1)
    return states[0] if states else None


def _samples(task: Any, count: int, cost_model: Any, seed: int) -> list[Any]:
    parameters = {
        "evolutionary_search_population": count,
        "sample_init_min_population": count // 2,
        "max_vectorize_size": LARGEST_FACTOR,
    }
    policy = auto_scheduler.SketchPolicy(task, cost_model, parameters, seed, verbose=0)
    return list(policy.sample_initial_population())


def _rank(sample: Any) -> int:
    """How deep the epilogue follows the tiling. At the deepest, the tile is still in registers."""
    return max((step[4] for step in records.steps_of(sample) if step[0] == "FSP"), default=0)


def _retiled(steps: list[Any], vector_unit: VectorUnit, rng: random.Random | None) -> list[Any]:
    spatial = records.spatial_splits(steps)
    if not spatial:
        return steps
    tiling = vector_unit.split_outputs([split[3] for split in spatial], rng)
    for split, factors in zip(spatial, tiling, strict=True):
        split[4] = factors[1:]
    for step in steps:
        if step[0] == "SP" and len(step[4]) == 1:
            step[4] = split_reduction(step[3], rng)[1:]
        elif step[0] == "PR" and step[3].startswith(_UNROLL):
            step[3] = f"{_UNROLL}{rng.choice([16, 64]) if rng else 64}"
    return steps
