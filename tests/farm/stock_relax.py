"""MetaSchedule's own RPCRunner, on a .tar: `stock_relax.py PORT KEY`. Prints each run's error."""

import sys

import tvm
from tvm import te
from tvm.s_tir import meta_schedule as ms

if __name__ == "__main__":
    source = te.placeholder((4,), "float32")
    function = te.create_prim_func([source, te.compute((4,), lambda i: source[i] + 1)])
    tvm.compile(function, target="llvm").export_library("kernel.tar")
    config = ms.runner.RPCConfig("127.0.0.1", int(sys.argv[1]), sys.argv[2], 1, 120)
    runner = ms.runner.RPCRunner(config, ms.runner.EvaluatorConfig(1, 1, 0), max_workers=1)
    arguments = [ms.arg_info.TensorInfo("float32", [4])] * 2
    futures = runner.run([ms.runner.RunnerInput("kernel.tar", "cpu", arguments)] * 2)
    print([future.result().error_msg for future in futures])
