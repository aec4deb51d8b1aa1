"""Work-arounds for TVM 0.19, each with its reason. tests/engine/test_compat.py watches them."""

import inspect
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import Any

import tvm
from tvm import auto_scheduler, te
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


def name_packable_axes_with_letters() -> None:
    """Weight packing writes layouts like `8i4k`, and misreads axes that are named `i0` and `i1`.

    Dense layers have such axes, so that every one of their candidates would fail to build.
    """
    stock = te.compute

    def compute(shape: Sequence[Any], rule: Any, *args: Any, **options: Any) -> Any:
        signature = inspect.getfullargspec(rule)
        is_packable = "layout_free_placeholders" in (options.get("attrs") or {})
        if is_packable and signature.varargs and not signature.args:
            options.setdefault("varargs_names", [f"i{c}" for c in ascii_lowercase[: len(shape)]])
        return stock(shape, rule, *args, **options)

    te.compute = compute
