"""Tunes a full-size network through a real sshd, and compares its latency with ONNX Runtime's."""

import argparse
import json
import math
import subprocess
from pathlib import Path
from typing import Any

import onnx

from benchmarks.workbench import TOOLCHAINS, Tuned, Workbench, workbench
from orchestrator.models.builtin import build_builtin

_PEAK_SOURCE = Path(__file__).with_name("peak.c")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.networks", description=__doc__)
    parser.add_argument("model", choices=["mobilenet_v1", "mobilenet_v2", "resnet18", "tiny"])
    parser.add_argument("--tuners", nargs="+", choices=TOOLCHAINS, default=list(TOOLCHAINS))
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--trials", type=int, default=1000)
    budget.add_argument("--time", help="of tuning, such as 20m")
    options = parser.parse_args()
    limit = {"time": options.time} if options.time else {"trials": options.trials}

    with workbench(options.tuners) as bench:
        job = {"model": {"builtin": options.model}}
        runs = {t: bench.tune({**job, "tuning": {"tuner": t, **limit}}) for t in options.tuners}
        latencies = bench.latencies(runs)
        at_peak = _operations(options.model) / _peak_flops(bench)
    report = {tuner: _figures(run) for tuner, run in runs.items()}
    report["onnxruntime"] = {}
    for name, seconds in latencies.items():
        report[name] |= {
            "interleaved_ms": round(1000 * seconds, 2),
            "times_onnxruntime": round(seconds / latencies["onnxruntime"], 3),
            "share_of_peak": round(at_peak / seconds, 2),
        }
    print(json.dumps(report, indent=2))


def _figures(run: Tuned) -> dict[str, Any]:
    return {
        "minutes": round(run.seconds / 60, 1),
        "tuning_minutes": round(run.result["tuning_seconds"] / 60, 1),
        "peak_memory_mb": run.peak_bytes >> 20,
        **{key: run.result[key] for key in ("trials", "tasks", "selected", "verified", "devices")},
    }


def _operations(name: Any) -> int:
    """Two for each multiply-add of the convolutions and the dense layer."""
    graph = onnx.shape_inference.infer_shapes(build_builtin(name)).graph
    shapes = {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in [*graph.value_info, *graph.output]
    } | {weight.name: list(weight.dims) for weight in graph.initializer}
    return sum(
        2 * math.prod(shapes[node.output[0]]) * math.prod(shapes[node.input[1]][1:])
        for node in graph.node
        if node.op_type in ("Conv", "Gemm")
    )


def _peak_flops(bench: Workbench) -> float:
    program = bench.folder / "peak"
    options = ["-O2", "-march=native", "-ffp-contract=fast"]
    subprocess.run(["cc", *options, _PEAK_SOURCE, "-o", program], check=True)
    return float(subprocess.check_output([program]))


if __name__ == "__main__":
    main()
