"""The time and the memory that it takes to import a 100 MB model, and build and verify it untuned.

The model is a ResNet-50 with random weights. Memory is given above idle: less what the same command
takes for the tiny network. The baseline, whose memory is ONNX Runtime's, is on in one run of two.
"""

import argparse
import itertools
import json
import subprocess
import time
from dataclasses import dataclass
from os import environ
from pathlib import Path

import onnx

from benchmarks.usage import process_tree, shared_megabytes
from benchmarks.workbench import TOOLCHAINS, Workbench, workbench
from orchestrator.models.builtin import build_builtin
from orchestrator.models.network import Features, Network
from tests.support.command import COMMAND, write_yaml

_SAMPLE_INTERVAL = 0.05
# The channels inside each stage's blocks, their number, and the first one's stride.
_STAGES = [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]
_RESIDUAL_GAIN = 0.3


@dataclass(frozen=True)
class Cost:
    seconds: float
    host_megabytes: float
    device_megabytes: float


def resnet50() -> onnx.ModelProto:
    net = Network(224, seed=0)
    x = net.max_pool(net.conv(net.image, 64, 7, 2, activation="relu"))
    for channels, blocks, stride in _STAGES:
        for block in range(blocks):
            x = _bottleneck(net, x, channels, stride if block == 0 else 1)
    return net.classify(x, 1000)


def _bottleneck(net: Network, x: Features, channels: int, stride: int) -> Features:
    branch = net.conv(x, channels, 1, activation="relu")
    branch = net.conv(branch, channels, 3, stride, activation="relu")
    branch = net.conv(branch, 4 * channels, 1, activation=None, gain=_RESIDUAL_GAIN)
    is_alike = (x.channels, x.side) == (branch.channels, branch.side)
    shortcut = x if is_alike else net.conv(x, branch.channels, 1, stride, activation=None)
    return net.activate(net.add(branch, shortcut), "relu")


def cost_of(model: Path, tuner: str, baseline: str, bench: Workbench) -> Cost:
    """Run the model with no trials on an empty store, and return the peaks of the whole command."""
    job = {
        "model": {"path": str(model)},
        "devices": "ssh",
        "tuning": {"tuner": tuner, "trials": 0},
        "measure": {"repeat": 1, "min_repeat_ms": 0, "baseline": baseline},
    }
    path = write_yaml(bench.folder / "job.yaml", job)
    home = bench.folder / f"{tuner}-{baseline}-{model.stem}"
    started, host, device = time.monotonic(), 0.0, 0.0
    with subprocess.Popen(
        [*COMMAND, "run", path, "--devices", bench.folder / "devices.yaml"],
        env={**environ, "ORCHESTRATE_HOME": str(home)},
        stdout=subprocess.DEVNULL,
    ) as run:
        while run.poll() is None:
            host = max(host, shared_megabytes(process_tree(run.pid)))
            device = max(device, shared_megabytes(process_tree(bench.sshd_pid)))
            time.sleep(_SAMPLE_INTERVAL)
    if run.returncode:
        raise SystemExit(f"orchestrate ended with status {run.returncode}")
    return Cost(time.monotonic() - started, host, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuners", nargs="+", choices=TOOLCHAINS, default=["meta_schedule"])
    tuners = parser.parse_args().tuners
    report = {}
    with workbench(tuners) as bench:
        tiny, large = bench.folder / "tiny.onnx", bench.folder / "resnet50.onnx"
        onnx.save(build_builtin("tiny"), tiny)
        onnx.save(resnet50(), large)
        size = large.stat().st_size / 1e6
        for tuner, baseline in itertools.product(tuners, ("none", "auto")):
            idle, cost = (cost_of(model, tuner, baseline, bench) for model in (tiny, large))
            report[f"{tuner}, baseline {baseline}"] = {
                "file_megabytes": round(size),
                "seconds": round(cost.seconds, 1),
                "host": _above_idle(cost.host_megabytes, idle.host_megabytes, size),
                "device": _above_idle(cost.device_megabytes, idle.device_megabytes, size),
            }
    print(json.dumps(report, indent=2))


def _above_idle(peak: float, idle: float, size: float) -> dict[str, float]:
    return {
        "peak_megabytes": round(peak),
        "idle_megabytes": round(idle),
        "times_the_file": round((peak - idle) / size, 2),
    }


if __name__ == "__main__":
    main()
