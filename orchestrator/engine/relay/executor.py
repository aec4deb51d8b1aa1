"""A model in a device's graph executor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tvm.contrib import graph_executor


def input_name(position: int) -> str:
    """Relay rewrites some of ONNX's names and reorders inputs, so they are named by position."""
    return f"input_{position}"


class LoadedGraph:
    def __init__(self, module: Any, device: Any) -> None:
        self._device = device
        self._graph = graph_executor.GraphModule(module["default"](device))

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        for position, value in enumerate(inputs):
            # An input that no output depends on is no longer there.
            if self._graph.get_input_index(input_name(position)) >= 0:
                self._graph.set_input(input_name(position), value)
        self._graph.run()
        return [self._graph.get_output(n).numpy() for n in range(self._graph.get_num_outputs())]

    def time(self, min_repeat_ms: int) -> float:
        timer = self._graph.module.time_evaluator(
            "run", self._device, number=1, repeat=1, min_repeat_ms=min_repeat_ms
        )
        return float(timer().mean)
