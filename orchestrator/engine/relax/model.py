"""An ONNX model under Relax."""

import json
from collections.abc import Sequence
from typing import Any

import tvm
from tvm.s_tir import Schedule, dlight, meta_schedule

from orchestrator.engine.measure.candidates import Measure, Recipe
from orchestrator.engine.relax import graph
from orchestrator.engine.relax.kernels import kernel_recipe
from orchestrator.engine.relax.search import search
from orchestrator.engine.relax.space import RelaxSpace, fingerprint
from orchestrator.engine.search.guesses import likeliest
from orchestrator.engine.search.vector_unit import VectorUnit
from orchestrator.messages.protocol import Machine, Task, Trial, Tune

_normalise = tvm.get_global_func("tvm.s_tir.meta_schedule.normalize_mod")


class RelaxModel:
    def __init__(self, onnx_path: str, machine: Machine) -> None:
        self._machine = machine
        self._target = tvm.target.Target(machine.target)
        self._unit = VectorUnit.of(machine)
        self._module = graph.import_kernels(onnx_path, self._target)
        self._spaces: dict[str, RelaxSpace] = {}
        self.tasks: list[Task] = []
        for extracted in meta_schedule.relax_integration.extract_tasks(self._module, self._target):
            space = RelaxSpace(extracted.dispatched[0], machine)
            self._spaces[space.key] = space
            # Reshapes and other element-wise kernels gain nothing from a search.
            if _has_reduction(space.kernel):
                flops = tvm.s_tir.analysis.estimate_tir_flops(space.kernel)
                name = str(extracted.task_name).removeprefix("fused_")
                definition = json.dumps(space.workload.as_json())
                self.tasks.append(Task(space.key, name, int(extracted.weight), flops, definition))
        self.tasks.sort(key=lambda task: (-task.weight * task.flops, task.name))

    def tune(self, request: Tune, measure: Measure, threads: int) -> None:
        spaces = {task: self._spaces[task.workload] for task in self.tasks}
        search(spaces, self._unit, request, measure, threads)

    def recipe(self, trial: Trial) -> Recipe:
        return kernel_recipe(self._spaces[trial.workload].replay(trial.record).mod, self._machine)

    def build_untuned(self) -> Any:
        return self.build([])[0]

    def build(self, records: Sequence[Trial]) -> tuple[Any, int]:
        chosen = {trial.workload: trial.record for trial in records}
        module, used = self._module.clone(), set()
        for name, function in self._module.functions_items():
            is_kernel = isinstance(function, tvm.tirx.PrimFunc)
            space = self._spaces.get(fingerprint(_normalise(function))) if is_kernel else None
            if space is None or function.attrs.get("tirx.is_scheduled"):
                continue
            if space.key in chosen:
                used.add(space.key)
                module[name] = _scheduled_like(function, space.replay(chosen[space.key]))
            elif self._unit and (guess := space.tiled(likeliest(space.outline, self._unit))):
                module[name] = _scheduled_like(function, guess)
        if self._target.kind.name != "llvm":
            module = _with_default_gpu_schedules(module, self._target)
        return graph.compile_scheduled(module, self._target), len(used)


def _has_reduction(kernel: Any) -> bool:
    schedule = Schedule(kernel)
    blocks = schedule.get_child_blocks(schedule.get_sblock("root"))
    axes = [axis for block in blocks for axis in schedule.get(block).iter_vars]
    return any(axis.iter_type == tvm.tirx.IterVar.CommReduce for axis in axes)


def _scheduled_like(function: Any, schedule: Any) -> Any:
    scheduled = tvm.s_tir.renew_defs(schedule.mod["main"])
    return tvm.tirx.PrimFunc(
        scheduled.params, scheduled.body, scheduled.ret_type, attrs=function.attrs
    ).with_attr("tirx.is_scheduled", True)


def _with_default_gpu_schedules(module: Any, target: Any) -> Any:
    rules = dlight.gpu
    with target:
        return dlight.ApplyDefaultSchedule(
            rules.Matmul(),
            rules.GEMV(),
            rules.Reduction(),
            rules.GeneralReduction(),
            rules.Fallback(),
        )(module)
