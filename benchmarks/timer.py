"""`timer.py MODULE INPUTS.npz` prints the seconds for one inference, for each line that it reads.

MODULE is an ONNX file, or a library of the TVM that this interpreter has.
"""

import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np


def load(path: str, image: np.ndarray) -> Callable[[], object]:
    if path.endswith(".onnx"):
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return partial(session.run, None, {session.get_inputs()[0].name: image})

    import tvm

    module = tvm.runtime.load_module(path)
    if hasattr(tvm, "nd"):
        from tvm.contrib.graph_executor import GraphModule

        return partial(GraphModule(module["default"](tvm.cpu())).run, input_0=image)

    from tvm.relax import VirtualMachine

    return partial(VirtualMachine(module, tvm.cpu())["main"], tvm.runtime.tensor(image))


if __name__ == "__main__":
    infer = load(sys.argv[1], np.load(sys.argv[2])["arr_0"])
    for _ in sys.stdin:
        print(statistics.median(timeit.repeat(infer, number=1, repeat=15)), flush=True)
