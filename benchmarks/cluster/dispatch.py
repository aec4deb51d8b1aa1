"""`dispatch.py TOOLCHAIN MODEL.onnx SETTINGS` builds real candidates on a worker of one thread.

It runs in the toolchain's Python. All the time in which that worker does not build is dispatch.
"""

import importlib
import json
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2]))

from orchestrator.engine.measure.builders import REQUESTS_PER_THREAD
from orchestrator.engine.measure.candidates import BuildFn, Candidate, OnDone
from orchestrator.engine.measure.cluster import ClusterBuilder
from orchestrator.engine.variants import Variants
from orchestrator.messages.builds import ClusterChanged
from orchestrator.messages.protocol import BuildTarget, Event, Open, Task, Trial, Tune

_BUILDS = 160
_ROUND = 8


class Collector:
    """A `CandidateMeasurer` that keeps the build functions, and invents one time for each task."""

    device_count = 1

    def __init__(self) -> None:
        self.build_fns: list[BuildFn] = []

    def parallel_map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(map(function, items))

    def batch_size(self, _task_count: int) -> int:
        return min(_ROUND, _BUILDS - len(self.build_fns))

    def start(self, task: Task, candidates: Sequence[Candidate], then: OnDone) -> None:
        self.build_fns += [candidate.build_fn for candidate in candidates]
        made_up = task.flops / 1e10
        then([Trial(task.workload, c.fingerprint, c.record(made_up), made_up) for c in candidates])

    def finish_one(self) -> None:
        """Nothing is ever in flight."""

    finish = finish_one


def _cost(
    cluster: ClusterBuilder, build_fns: list[BuildFn], folder: Path, at_once: int
) -> dict[str, float]:
    paths, started = [str(folder / f"{n}.so") for n in range(len(build_fns))], time.monotonic()
    with ThreadPoolExecutor(at_once) as threads:
        kernels = list(threads.map(cluster.build, build_fns, paths))
    whole = time.monotonic() - started
    building = sum(kernel.build_seconds for kernel in kernels if kernel)
    return {
        "failed": kernels.count(None),
        "build_ms": round(1000 * building / len(build_fns), 1),
        "dispatch_ms": round(1000 * (whole - building) / len(build_fns), 1),
        "percent": round(100 * (whole - building) / building, 1),
    }


def main(toolchain: str, model_path: str, settings_json: str) -> None:
    settings, has_a_worker = json.loads(settings_json), threading.Event()

    def notice(event: Event) -> None:
        if isinstance(event, ClusterChanged) and event.threads:
            has_a_worker.set()

    build_target, folder = BuildTarget(**settings["build_target"]), Path(model_path).parent
    backend = importlib.import_module(f"orchestrator.engine.{toolchain}.backend").BACKEND
    model = backend.open_model(Open(model_path, build_target, settings["tuner"]))
    Variants([model]).tune(Tune([], _BUILDS, None, 0, []), collector := Collector(), 1)
    sample = backend.calibration_kernel(build_target), str(folder / "sample.so")
    cluster = ClusterBuilder(settings["dask_client"], build_target.link_command, sample, notice)
    if not has_a_worker.wait(120):
        raise SystemExit("no worker has joined")
    ways = {"one_at_a_time": 1, "as_in_a_run": REQUESTS_PER_THREAD}
    print(
        json.dumps({way: _cost(cluster, collector.build_fns, folder, n) for way, n in ways.items()})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
