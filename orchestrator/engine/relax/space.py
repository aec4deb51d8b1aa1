"""One kernel's design space, and the records of points in it."""

import json
import logging
from functools import cached_property
from typing import Any

import tvm
import tvm_ffi
from tvm.s_tir import Schedule, meta_schedule

from orchestrator.engine.relax import compat
from orchestrator.engine.relax.guesses import Guesser
from orchestrator.engine.tiling import VectorUnit

FAILED_SECONDS = 1e10  # How MetaSchedule's logs mark a failure.

_quiet = logging.Logger(__name__, logging.ERROR)


class Space:
    def __init__(self, kernel: Any, target: Any, vector_unit: VectorUnit) -> None:
        self.kernel = kernel
        self.workload = meta_schedule.database.Workload(kernel)
        self.key = fingerprint(kernel)
        self._target = target
        self._vector_unit = vector_unit

    def context(self, **options: Any) -> Any:
        compat.load_intrinsics(self._target)
        return meta_schedule.TuneContext(
            self.kernel,
            target=self._target,
            space_generator="post-order-apply",
            logger=_quiet,
            **options,
        )

    @cached_property
    def guesser(self) -> Guesser | None:
        if self._target.kind.name != "llvm":
            return None
        context = self.context(num_threads=1, rand_state=1)
        return Guesser(context, list(context.generate_design_space()), self._vector_unit)

    def record(self, schedule: Any, seconds: float | None) -> Any:
        arguments = meta_schedule.arg_info.ArgInfo.from_entry_func(schedule.mod, True)
        return meta_schedule.database.TuningRecord(
            schedule.trace, self.workload, [seconds or FAILED_SECONDS], self._target, arguments
        )

    def write(self, schedule: Any, seconds: float | None) -> str:
        return compat.record_as_text(self.record(schedule, seconds))

    def replay(self, written: str) -> Any:
        schedule = Schedule(self.kernel)
        tvm.s_tir.schedule.Trace.apply_json_to_schedule(json.loads(written)[0], schedule)
        return schedule


def fingerprint(module: Any) -> str:
    """The same for the same code, whatever its variables are called."""
    return f"{tvm_ffi.structural_hash(module) % 2**64:016x}"
