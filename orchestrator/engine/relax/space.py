"""One kernel's design space, and the records of points in it."""

import json
import logging
import traceback
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, cached_property, partial
from typing import Any

import tvm
import tvm_ffi
from tvm.s_tir import Schedule, meta_schedule

from orchestrator.engine.measure.candidates import Candidate, Map
from orchestrator.engine.relax.compat.meta_schedule import record_as_text
from orchestrator.engine.relax.kernels import kernel_build_fn
from orchestrator.engine.relax.schedule_rules import space_generator
from orchestrator.engine.relax.sketch import Sketch, read_tiling
from orchestrator.engine.search.tiling import LoopExtents, Tiling
from orchestrator.messages.protocol import BuildTarget

FAILED_SECONDS = 1e10  # How MetaSchedule's logs mark a failure.

_quiet = logging.Logger(__name__, logging.ERROR)


class RelaxSpace:
    def __init__(self, kernel: Any, build_target: BuildTarget) -> None:
        self.kernel = kernel
        self.workload = meta_schedule.database.Workload(kernel)
        self.key = fingerprint(kernel)
        self._build_target = build_target
        self._target = tvm.target.Target(build_target.target)

    @property
    def loop_extents(self) -> LoopExtents:
        return self._template.loop_extents

    @cached_property
    def can_be_scheduled(self) -> bool:
        """Whether MetaSchedule's rules work on the kernel. If not, it keeps its plain loops."""
        try:
            return self._template is not None
        except (RuntimeError, ValueError):
            traceback.print_exc()
            return False

    def tiled(self, tiling: Tiling) -> Any | None:
        return self._template.fill(tiling)

    def tiled_candidates(self, tilings: Sequence[Tiling], parallel_map: Map) -> list[Candidate]:
        return list(filter(None, parallel_map(self._tiled_candidate, tilings)))

    def tiling_of(self, record: str) -> Tiling:
        return read_tiling(record)

    def candidate(self, schedule: Any) -> Candidate:
        build_fn = kernel_build_fn(schedule.mod, self._build_target)
        return Candidate(fingerprint(schedule.mod), build_fn, partial(self._write, schedule))

    def context(self, **options: Any) -> Any:
        return meta_schedule.TuneContext(
            self.kernel,
            target=self._target,
            space_generator=space_generator(self._target),
            logger=_quiet,
            **options,
        )

    def record(self, schedule: Any, seconds: float | None) -> Any:
        arguments = meta_schedule.arg_info.ArgInfo.from_entry_func(schedule.mod, True)
        return meta_schedule.database.TuningRecord(
            schedule.trace, self.workload, [seconds or FAILED_SECONDS], self._target, arguments
        )

    def replay(self, written: str) -> Any:
        schedule = Schedule(self.kernel)
        tvm.s_tir.schedule.Trace.apply_json_to_schedule(json.loads(written)[0], schedule)
        return schedule

    def __reduce__(self) -> tuple[Any, ...]:
        """Give a search worker a space of its own for this kernel, which it makes only once."""
        return _space_from, self._as_text

    @cached_property
    def _as_text(self) -> tuple[str, str]:
        return tvm.ir.save_json(self.kernel), json.dumps(asdict(self._build_target))

    def _tiled_candidate(self, tiling: Tiling) -> Candidate | None:
        """Return a candidate that holds no object of TVM's, so that it is cheap to send."""
        if (schedule := self.tiled(tiling)) is None:
            return None
        candidate = self.candidate(schedule)
        return replace(candidate, record=partial(_with_seconds, candidate.record(None)))

    @cached_property
    def _template(self) -> Sketch:
        return Sketch(self.context(num_threads=1, rand_state=1))

    def _write(self, schedule: Any, seconds: float | None) -> str:
        return record_as_text(self.record(schedule, seconds))


@cache
def _space_from(kernel: str, build_target: str) -> RelaxSpace:
    return RelaxSpace(tvm.ir.load_json(kernel), BuildTarget(**json.loads(build_target)))


def _with_seconds(record: str, seconds: float | None) -> str:
    trace, _, *rest = json.loads(record)
    return json.dumps([trace, [seconds or FAILED_SECONDS], *rest], separators=(",", ":"))


def fingerprint(module: Any) -> str:
    """Return a hash that is the same for the same code, whatever its variables are called."""
    return f"{tvm_ffi.structural_hash(module) % 2**64:016x}"
