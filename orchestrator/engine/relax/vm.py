"""A model in a device's Relax VM."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax


class LoadedVm:
    def __init__(self, module: Any, device: Any) -> None:
        self._device = device
        self._vm = relax.VirtualMachine(module, device)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        # The VM borrows these, so they must outlive this call.
        self._inputs = [tvm.runtime.tensor(value, self._device) for value in inputs]
        self._vm.set_input("main", *self._inputs)
        self._vm.invoke_stateful("main")
        outputs = self._vm.get_outputs("main")
        return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

    def time(self, min_repeat_ms: int) -> float:
        timer = self._vm.time_evaluator(
            "invoke_stateful", self._device, number=1, repeat=1, min_repeat_ms=min_repeat_ms
        )
        return float(timer("main").mean)
