"""Educated guesses: the points of a CPU design space that are likely to be fast.

The first guess is the schedule of an untuned kernel. The others start the search.
"""

import math
import random
from typing import Any

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import Trace

from orchestrator.engine.tiling import VectorUnit, split_reduction

_SPATIAL_LEVELS = 4
_COMPUTE_AT_ROOT, _COMPUTE_INLINE = -1, -2
_UNROLL_16, _UNROLL_64 = 1, 2  # Positions among TVM's choices: 0, 16, 64 and 512 steps.


class Guesser:
    def __init__(self, context: Any, spaces: list[Any], vector_unit: VectorUnit) -> None:
        self._context = context
        self._vector_unit = vector_unit
        self._traces = _most_promising([space.trace for space in spaces])

    def first(self) -> Any | None:
        """The same schedule every time; None if TVM rejects it."""
        return self._schedule(self._traces[0], None)

    def another(self, rng: random.Random) -> Any | None:
        return self._schedule(rng.choice(self._traces), rng)

    def _schedule(self, trace: Any, rng: random.Random | None) -> Any | None:
        tilings = _instructions(trace, "SamplePerfectTile")
        extents = {i: math.prod(int(n) for n in trace.get_decision(i)) for i in tilings}
        spatial = [i for i in tilings if len(i.outputs) == _SPATIAL_LEVELS]
        factors = self._vector_unit.split_outputs([extents[i] for i in spatial], rng)
        decisions: dict[Any, Any] = dict(zip(spatial, factors, strict=True))
        for instruction in tilings:
            decisions.setdefault(instruction, split_reduction(extents[instruction], rng))
        for instruction in _instructions(trace, "SampleCategorical"):
            decisions[instruction] = rng.choice([_UNROLL_16, _UNROLL_64]) if rng else _UNROLL_64
        for instruction in _instructions(trace, "SampleComputeLocation"):
            # One that is left undecided is sampled.
            locations = [_COMPUTE_AT_ROOT, _COMPUTE_INLINE, None]
            if (location := rng.choice(locations) if rng else _COMPUTE_AT_ROOT) is not None:
                decisions[instruction] = location

        schedule = Schedule(self._context.mod, seed=rng.randrange(1, 2**31) if rng else 1)
        try:
            Trace(trace.insts, decisions).apply_to_schedule(schedule, remove_postproc=True)
            schedule.enter_postproc()
            postprocs = self._context.space_generator.postprocs
            return schedule if all(step.apply(schedule) for step in postprocs) else None
        except RuntimeError:
            return None


def _instructions(trace: Any, kind: str) -> list[Any]:
    return [instruction for instruction in trace.insts if instruction.kind.name == kind]


def _most_promising(traces: list[Any]) -> list[Any]:
    """Those that don't split the reduction, and finish each tile while it is still in registers."""

    def depth_of_epilogue(trace: Any) -> int:
        loops = [loop for i in _instructions(trace, "Reorder") for loop in i.inputs]
        places = [i.inputs[1] for i in _instructions(trace, "ReverseComputeAt")]
        return max((n for n, loop in enumerate(loops) if any(map(loop.same_as, places))), default=0)

    def rank(trace: Any) -> tuple[bool, int]:
        return not _instructions(trace, "RFactor"), depth_of_epilogue(trace)

    best = max(map(rank, traces))
    return [trace for trace in traces if rank(trace) == best]
