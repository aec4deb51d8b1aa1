"""`timer.py INPUTS.npz MODULE...` holds modules, and answers each line that it reads.

A MODULE is an ONNX file, or a library of the TVM that this interpreter has. To a module's position,
the answer is the seconds for one inference. If a path follows the position, the module's outputs
are saved there first, as an .npz.
"""

import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np


class Loaded(NamedTuple):
    infer: Callable[[], object]
    outputs: Callable[[], list[Any]]


def load(path: str, image: np.ndarray) -> Loaded:
    if path.endswith(".onnx"):
        return _in_onnxruntime(path, image)

    import tvm

    module = tvm.runtime.load_module(path)
    return _in_graph_executor(module, image) if hasattr(tvm, "nd") else _in_vm(module, image)


def _in_onnxruntime(path: str, image: np.ndarray) -> Loaded:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    infer = partial(session.run, None, {session.get_inputs()[0].name: image})
    return Loaded(infer, infer)


def _in_graph_executor(module: Any, image: np.ndarray) -> Loaded:
    import tvm
    from tvm.contrib.graph_executor import GraphModule

    graph = GraphModule(module["default"](tvm.cpu()))
    # Setting the input from Python takes 40 microseconds, which a small network would feel.
    graph.set_input("input_0", image)
    infer = graph.module["run"]

    def outputs() -> list[Any]:
        infer()
        return [graph.get_output(n).numpy() for n in range(graph.get_num_outputs())]

    return Loaded(infer, outputs)


def _in_vm(module: Any, image: np.ndarray) -> Loaded:
    import tvm
    from tvm.relax import VirtualMachine

    infer = partial(VirtualMachine(module, tvm.cpu())["main"], tvm.runtime.tensor(image))

    def outputs() -> list[Any]:
        result = infer()
        return [each.numpy() for each in ([result] if hasattr(result, "numpy") else result)]

    return Loaded(infer, outputs)


if __name__ == "__main__":
    sample = np.load(sys.argv[1])["arr_0"]
    modules = [load(path, sample) for path in sys.argv[2:]]
    for line in sys.stdin:
        position, _, outputs_path = line.rstrip("\n").partition(" ")
        chosen = modules[int(position)]
        if outputs_path:
            np.savez(outputs_path, *chosen.outputs())
        print(statistics.median(timeit.repeat(chosen.infer, number=1, repeat=15)), flush=True)
