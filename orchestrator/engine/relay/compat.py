"""Work-arounds for TVM 0.19, each with its reason. tests/engine/test_compat.py watches them."""

from collections.abc import Callable, Sequence
from typing import Any

import tvm
from tvm import auto_scheduler
from tvm.auto_scheduler import _ffi_api, measure

WHOLE_ROUND = 1 << 16
"""A builder's `n_parallel` decides how many candidates are handed over at once."""


def measure_through(
    measure_round: Callable[[Sequence[Any]], list[Any]],
) -> tuple[Any, Any]:
    """A builder and an RPC runner that leave both steps to `measure_round`.

    The stock pair starts new processes for every batch. Their C++ halves ignore a subclass's
    methods and call these two global functions, so one process can tune for one pool only.
    """

    def postpone_builds(inputs: Sequence[Any], *_options: Any) -> list[Any]:
        return [measure.BuildResult("", [], measure.MeasureErrorNo.NO_ERROR, "", 0) for _ in inputs]

    def run(inputs: Sequence[Any], *_options: Any) -> list[Any]:
        return measure_round(inputs)

    tvm.register_func("auto_scheduler.local_builder.build", postpone_builds, override=True)
    tvm.register_func("auto_scheduler.rpc_runner.run", run, override=True)
    # RPCRunner's Python constructor would wait for a session, and ours are all kept.
    runner = _ffi_api.RPCRunner("", "", 0, 1, 1, 0, 1, 1, 0, 0.0, False, 0)
    return auto_scheduler.LocalBuilder(n_parallel=WHOLE_ROUND), runner
