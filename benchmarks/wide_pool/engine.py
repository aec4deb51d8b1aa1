"""`engine.py TOOLCHAIN MODEL.onnx SETTINGS` runs the real search on simulated hardware.

It runs in the toolchain's Python, and sends its trials on the socket that is its stdin.
"""

import importlib
import json
import os
import pickle
import random
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2]))

from orchestrator.engine.measure.builders import Builders
from orchestrator.engine.measure.candidates import BuildFn, Kernel
from orchestrator.engine.measure.device_tasks import DeviceTask
from orchestrator.engine.measure.host_gate import HostGate
from orchestrator.engine.measure.search_workers import SearchWorkers
from orchestrator.engine.measure.trials import Trials
from orchestrator.engine.measure.workers import ForkServer
from orchestrator.engine.variants import Variants
from orchestrator.messages.channel import Channel
from orchestrator.messages.protocol import BuildTarget, Open, Tune

_CORES = os.cpu_count() or 1


class SimulatedBuilder:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def build(self, build_fn: BuildFn, path: str, _link_command: object) -> Kernel:
        Path(path).write_bytes(pickle.dumps(build_fn)[:1])  # A real one is sent the function.
        time.sleep(self._seconds)
        return Kernel(path, [], self._seconds)


class SimulatedDevice:
    """It gives every kernel a random time between one and two times a task's least."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._flops = 0.0

    def deadline(self, flops: float) -> float:
        self._flops = flops
        return self._seconds

    def call(self, *_: object) -> float:
        time.sleep(self._seconds)
        return (1 + self._flops) / 5e10 * random.uniform(1, 2)


def _measurer(
    settings: dict[str, Any], build_target: BuildTarget, folder: Path, fork_server: ForkServer
) -> Any:
    devices = ThreadPoolExecutor(settings["devices"])

    def send(work: Callable[[Any], float]) -> DeviceTask[float]:
        task = DeviceTask(work, None)
        task.device, task.seconds = "simulated", settings["device_seconds"]
        task.future = devices.submit(work, SimulatedDevice(task.seconds))
        return task

    builder: Any = SimulatedBuilder(settings["build_seconds"])
    return SimpleNamespace(
        gate=HostGate(),
        builders=Builders([builder] * settings["builders"], folder, build_target),
        search_workers=SearchWorkers(fork_server, _CORES),
        drift=SimpleNamespace(slowness=lambda _device: 1),
        times_on_host=False,
        device_count=settings["devices"],
        emit=Channel(socket.socket(fileno=0)).send,
        send=send,
    )


def main(toolchain: str, model_path: str, settings_json: str) -> None:
    settings = json.loads(settings_json)
    build_target = BuildTarget(**settings["build_target"])
    backend = importlib.import_module(f"orchestrator.engine.{toolchain}.backend").BACKEND
    fork_server = ForkServer(private_fd=0)
    model = Variants([backend.open_model(Open(model_path, build_target, settings["tuner"]))])
    measurer = _measurer(settings, build_target, Path(model_path).parent, fork_server)
    request = Tune([], None, settings["seconds"], 0, [])
    started_at, cpu_before = time.time(), time.process_time()
    trials = Trials(measurer, request, 1)
    with trials:
        model.tune(request, trials, _CORES)
    report = {"started_at": started_at, "cpu_seconds": time.process_time() - cpu_before}
    print(json.dumps(report), flush=True)
    os._exit(0)  # The simulated hardware may still be sleeping.


if __name__ == "__main__":
    main(*sys.argv[1:])
