"""One kernel's states. A schedule here is a measure input."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from tvm import auto_scheduler

from orchestrator.engine.measure.candidates import Candidate, Map
from orchestrator.engine.relay import records
from orchestrator.engine.relay.compat.auto_scheduler import CPU_LIMITS
from orchestrator.engine.relay.digest import digest
from orchestrator.engine.relay.kernels import kernel_build_fn
from orchestrator.engine.relay.schedule_rules import sketch_policy
from orchestrator.engine.relay.sketch import Sketch, read_tiling
from orchestrator.engine.search.default_tiling import default_tiling
from orchestrator.engine.search.tiling import LoopExtents, Tiling
from orchestrator.engine.search.vector_unit import VectorUnit

_PADDING_STAGES = ("pad_temp", "PaddedInput")


class RelaySpace:
    def __init__(self, search_task: Any) -> None:
        self.search_task = search_task

    @property
    def loop_extents(self) -> LoopExtents:
        return self._template.loop_extents

    def tiled(self, tiling: Tiling) -> Any:
        return self._template.fill(tiling)

    def tiled_candidates(self, tilings: Sequence[Tiling], _parallel_map: Map) -> list[Candidate]:
        # A state is only a list of steps, which the builder applies.
        return [self.candidate(self.tiled(tiling)) for tiling in tilings]

    def tiling_of(self, record: str) -> Tiling:
        return read_tiling(records.steps_in(record))

    def candidate(self, schedule: Any) -> Candidate:
        fingerprint = digest(records.steps_of(schedule))
        return Candidate(fingerprint, kernel_build_fn(schedule), partial(records.write, schedule))

    def replay(self, record: str) -> Any:
        """Apply a record's steps to this task, whichever target and layout they were for."""
        dag = self.search_task.compute_dag
        blank = auto_scheduler.MeasureInput(self.search_task, dag.get_init_state())
        schedule = records.with_steps(blank, records.steps_in(record))
        dag.infer_bound_from_state(schedule.state)  # It raises if they don't apply.
        return schedule

    def default_state(self, unit: VectorUnit | None) -> Any | None:
        """Return the state for a task without a record. On a GPU it is only known to be valid."""
        if unit:
            return self.tiled(default_tiling(self.loop_extents, unit)).state
        # Even untrained, this model rejects what does not fit.
        policy = sketch_policy(self.search_task, auto_scheduler.XGBModel(), 16, seed=1)
        states = policy.sample_initial_population()
        return states[0] if states else None

    @cached_property
    def _template(self) -> Sketch:
        task = self.search_task
        policy = sketch_policy(task, auto_scheduler.RandomModel(), 48, seed=1)
        states = policy.sample_initial_population()
        operations = task.compute_dag.get_init_state().stage_ops
        samples = [auto_scheduler.MeasureInput(task, state) for state in states]
        is_padded = operations[1].name in _PADDING_STAGES and "if_then_else" in str(
            operations[1].body
        )
        return Sketch(samples, is_padded, CPU_LIMITS)
