"""`dry_search.py TOOLCHAIN MODEL.onnx` runs a tuner's real search on made-up times, and reports.

Nothing is built. Every candidate of the heaviest task fails, and no other is ever improved on.
"""

import importlib
import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from orchestrator.engine.measure.search_workers import SearchWorkers
from orchestrator.engine.measure.workers import ForkServer
from orchestrator.engine.search.default_tiling import default_tiling, random_tiling
from orchestrator.engine.target_features import vector_unit_of
from orchestrator.engine.variants import Variants
from orchestrator.messages.protocol import BuildTarget, Open, Trial, Tune

TRIALS = 150
TUNERS = {"relax": "meta_schedule", "relay": "auto_scheduler"}
TARGET = {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": "haswell", "num-cores": 1}
BUILD_TARGET = BuildTarget(TARGET, 1, 64, None)


class MadeUpTimes:
    device_count = 1

    def __init__(self, failing_task):
        self.trials = []
        self._failing_task = failing_task

    def parallel_map(self, function, items):
        return list(map(function, items))

    def batch_size(self, _task_count):
        return min(8, TRIALS - len(self.trials))

    def start(self, task, candidates, on_done):
        measured = []
        for each in candidates:
            seconds = (1000 + task.flops) * (1 + len(self.trials) / TRIALS) / 1e9
            seconds = None if task == self._failing_task else seconds
            measured.append(Trial(task.workload, each.fingerprint, each.record(seconds), seconds))
        self.trials += measured
        on_done(measured)

    def finish(self):
        pass


def count_evolved(toolchain):
    module = importlib.import_module(f"orchestrator.engine.{toolchain}.evolution")
    evolution, evolved = getattr(module, f"{toolchain.title()}Evolution"), []
    evolve = evolution.evolve
    evolution.evolve = lambda *given: (evolved.append(each) or each for each in evolve(*given))
    return evolved


def survives_its_record(space):
    tiling = default_tiling(space.loop_extents, vector_unit_of(TARGET))
    read = space.tiling_of(space.candidate(space.tiled(tiling)).record(1.0))
    return (read.outputs, read.reductions) == (tiling.outputs, tiling.reductions) and (
        not space.loop_extents.is_a_window or read == tiling
    )


def workers_agree(space, workers):
    """Whether search workers make the candidates that the search's own thread does."""
    rng, unit = random.Random(0), vector_unit_of(TARGET)
    tilings = [random_tiling(space.loop_extents, unit, rng) for _ in range(32)]
    theirs = space.tiled_candidates(tilings, workers.map)
    ours = [space.candidate(each) for each in map(space.tiled, tilings) if each is not None]
    records = [[json.loads(each.record(0.5)) for each in side] for side in (ours, theirs)]
    if isinstance(records[0][0], dict):  # auto_scheduler's result has the time of day.
        records = [[each["i"] for each in side] for side in records]
    fingerprints = [[each.fingerprint for each in side] for side in (ours, theirs)]
    return records[0] == records[1] and fingerprints[0] == fingerprints[1] and theirs[0].build_fn()


def process_of(_item):
    return os.getpid()


if __name__ == "__main__":
    toolchain, onnx_path = sys.argv[1:]
    backend = importlib.import_module(f"orchestrator.engine.{toolchain}.backend").BACKEND
    workers = SearchWorkers(ForkServer(private_fd=1), 2)
    model = backend.open_model(Open(onnx_path, BUILD_TARGET, TUNERS[toolchain]))
    evolved = count_evolved(toolchain)
    measure = MadeUpTimes(failing_task=model.tasks[0])
    Variants([model]).tune(Tune([], TRIALS, None, 0, []), measure, 1)
    counts = Counter(trial.workload for trial in measure.trials)
    spaces = list(model.spaces.values())
    report = {
        "trials": [counts[task.workload] for task in model.tasks],
        "different": len({(trial.workload, trial.fingerprint) for trial in measure.trials}),
        "evolved": len(evolved),
        "windows": sum(space.loop_extents.is_a_window for space in spaces),
        "tilings_survive": all(map(survives_its_record, spaces)),
        "workers_agree": bool(workers_agree(model.spaces[model.tasks[0].workload], workers)),
        "other_processes": len(set(workers.map(process_of, range(64))) - {os.getpid()}),
    }
    workers.stop()
    print(json.dumps(report))
