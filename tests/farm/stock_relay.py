"""An ordinary auto_scheduler script: `stock_relay.py PORT KEY`. Prints each trial's error code."""

import sys

from tvm import auto_scheduler, te


@auto_scheduler.register_workload
def matmul(size):
    left, right = te.placeholder((size, size), name="A"), te.placeholder((size, size), name="B")
    k = te.reduce_axis((0, size), name="k")
    return [left, right, te.compute((size, size), lambda i, j: te.sum(left[i, k] * right[k, j], k))]


if __name__ == "__main__":
    task = auto_scheduler.SearchTask(func=matmul, args=(16,), target="llvm")
    options = auto_scheduler.TuningOptions(
        num_measure_trials=2,
        builder=auto_scheduler.LocalBuilder(n_parallel=1, timeout=120),
        runner=auto_scheduler.RPCRunner(
            sys.argv[2], "127.0.0.1", int(sys.argv[1]), timeout=120, min_repeat_ms=0
        ),
        measure_callbacks=[auto_scheduler.RecordToFile("records.json")],
        verbose=0,
    )
    brief = {
        "sample_init_min_population": 4,
        "evolutionary_search_population": 8,
        "evolutionary_search_num_iters": 1,
    }
    task.tune(options, auto_scheduler.SketchPolicy(task, params=brief, verbose=0))
    print([int(result.error_no) for _, result in auto_scheduler.load_records("records.json")])
