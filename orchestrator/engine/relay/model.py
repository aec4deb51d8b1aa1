"""An ONNX model under Relay."""

from collections.abc import Sequence
from typing import Any

import onnx
import tvm
from tvm import auto_scheduler, relay
from tvm.auto_scheduler.measure_record import load_record_from_string

from orchestrator.engine.measure.candidates import Measure, Recipe
from orchestrator.engine.relay import compat, records
from orchestrator.engine.relay.executor import input_name
from orchestrator.engine.relay.kernels import kernel_recipe
from orchestrator.engine.relay.search import search
from orchestrator.engine.relay.space import RelaySpace
from orchestrator.engine.search.vector_unit import VectorUnit
from orchestrator.messages.protocol import Machine, Task, Trial, Tune


class RelayModel:
    def __init__(self, onnx_path: str, machine: Machine) -> None:
        self._target = compat.target_for_auto_scheduler(machine.target)
        self._vector_unit = VectorUnit.of(machine)
        self._imported = _import(onnx_path)
        self._channels_last = _with_channels_last(self._imported)
        search_tasks, weights = auto_scheduler.extract_tasks(
            self._channels_last, {}, self._target, hardware_params=_hardware(machine, self._target)
        )
        found = {_describe(*pair): pair[0] for pair in zip(search_tasks, weights, strict=True)}
        self.tasks = sorted(found, key=lambda task: (-task.weight * task.flops, task.name))
        self._spaces = {task: RelaySpace(found[task]) for task in self.tasks}

    def tune(self, request: Tune, measure: Measure, threads: int) -> None:
        search(self._spaces, self._vector_unit, request, measure, threads)

    def recipe(self, trial: Trial) -> Recipe:
        return kernel_recipe(load_record_from_string(trial.record)[0])

    def build_untuned(self) -> Any:
        if self._vector_unit:
            return self.build([])[0]
        # There are no guesses for a GPU. Relay's own schedules are best in the layout they pick.
        with tvm.transform.PassContext(opt_level=3):
            return relay.build(self._imported, self._target)

    def build(self, records: Sequence[Trial]) -> tuple[Any, int]:
        history = _CountingHistory([load_record_from_string(trial.record) for trial in records])
        covered = {trial.workload for trial in records}
        uncovered = [task for task in self.tasks if task.workload not in covered]
        # Relay's fallback in this layout is a bare loop nest, which a Mali cannot run at all.
        for task in uncovered:
            if state := self._spaces[task].default_state(self._vector_unit):
                history.update(self._target, task.definition, state)
        config = {"relay.backend.use_auto_scheduler": True, **compat.WITHOUT_COMMON_SUBEXPRESSIONS}
        with history, tvm.transform.PassContext(opt_level=3, config=config):
            module = relay.build(self._channels_last, self._target)
        return module, sum(
            task.definition in history.used for task in self.tasks if task.workload in covered
        )


class _CountingHistory(auto_scheduler.ApplyHistoryBest):
    """Notes which records the build really took, as it only prints a line for a missing one."""

    def __init__(self, measured: Sequence[Any]) -> None:
        super().__init__([tuple(pair) for pair in measured])
        self.used: set[str] = set()

    def _query_inside(self, target: Any, workload_key: str, func_name: str) -> Any:
        state = super()._query_inside(target, workload_key, func_name)
        if state is not None:
            self.used.add(str(workload_key))
        return state


def _import(onnx_path: str) -> Any:
    model = onnx.load(onnx_path)
    weights = {initializer.name for initializer in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in weights]
    module, _ = relay.frontend.from_onnx(model, freeze_params=True)
    main = module["main"]
    renamed = {
        old: relay.var(input_name(names.index(old.name_hint)), old.type_annotation)
        for old in main.params
    }
    module["main"] = relay.Function(list(renamed.values()), relay.bind(main.body, renamed))
    return module


def _with_channels_last(module: Any) -> Any:
    """The layout that auto_scheduler's sketches are written for."""
    layouts = {name: ["NHWC", "default"] for name in ("nn.conv2d", "qnn.conv2d")}
    passes = [
        relay.transform.RemoveUnusedFunctions(),
        relay.transform.ConvertLayout(layouts),
        relay.transform.FoldConstant(),
    ]
    with tvm.transform.PassContext(opt_level=3):
        return tvm.transform.Sequential(passes)(module)


def _hardware(machine: Machine, target: Any) -> Any:
    """TVM's defaults describe the host, or ask its GPU."""
    is_gpu = target.kind.name != "llvm"
    limits = target.attrs
    return auto_scheduler.HardwareParams(
        num_cores=-1 if is_gpu else machine.threads,
        vector_unit_bytes=16 if is_gpu else machine.vector_bytes,
        cache_line_bytes=machine.cache_line_bytes,
        max_shared_memory_per_block=int(limits.get("max_shared_memory_per_block", 32768 * is_gpu)),
        max_local_memory_per_block=(2**31 - 1) * is_gpu,
        max_threads_per_block=int(limits.get("max_num_threads", 0)),
        max_vthread_extent=max(1, int(limits.get("thread_warp_size", 1)) // 4) * is_gpu,
        warp_size=int(limits.get("thread_warp_size", 0)),
    )


def _describe(search_task: Any, weight: int) -> Task:
    key = str(search_task.workload_key)
    name = str(search_task.desc).split(",")[0].removeprefix("vm_mod_fused_").replace("nn_", "")
    flops = max(0.0, float(search_task.compute_dag.flop_ct))  # It is -1 where TVM cannot count.
    return Task(records.digest(key), name, weight, flops, key)
