"""Tune full MobileNetV1 through a real sshd with each tuner, and compare with ONNX Runtime.

    python -m benchmarks.mobilenet [--trials 1000]

A machine's speed can drift twofold within minutes, so the final modules and ONNX Runtime are timed
in turn, on one thread each, in one sitting.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.interleaved import time_in_turn
from orchestrator.models.prepare import prepare_model
from orchestrator.spec.inventory import load_inventory
from orchestrator.spec.job import load_job
from orchestrator.toolchains.discovery import find_toolchain
from tests.support.command import COMMAND, write_inventory, write_yaml
from tests.support.sshd import running_sshd

_TOOLCHAINS = {"meta_schedule": "relax", "auto_scheduler": "relay"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as name, running_sshd() as sshd:
        folder = Path(name)
        os.environ["ORCHESTRATE_HOME"] = str(folder / "home")
        chains = {t: find_toolchain(n, load_inventory(None)) for t, n in _TOOLCHAINS.items()}
        pythons = {chain.name: str(chain.python) for chain in chains.values()}
        device = {"name": "over-ssh", "key": "ssh", "transport": "ssh", "threads": 1}
        inventory = write_inventory(folder, {**device, **sshd.login, "python": pythons})
        job = {"model": {"builtin": "mobilenet_v1"}, "devices": "ssh"}
        job_path = write_yaml(folder / "mobilenet.yaml", job)

        report = {tuner: tune(job_path, tuner, trials, sshd.process.pid) for tuner in chains}
        model = prepare_model(load_job(job_path, load_inventory(inventory)), folder)
        modules = {tuner: (chain, report[tuner].pop("module")) for tuner, chain in chains.items()}
        modules["onnxruntime"] = chains["meta_schedule"], str(model.onnx_path)
        times = time_in_turn(modules, model.inputs_path)
    for tuner in chains:
        ratios = [a / b for a, b in zip(times[tuner], times["onnxruntime"], strict=True)]
        report[tuner]["interleaved_ms"] = round(1000 * statistics.median(times[tuner]), 2)
        report[tuner]["times_onnxruntime"] = round(statistics.median(ratios), 3)
    onnxruntime_ms = round(1000 * statistics.median(times["onnxruntime"]), 2)
    print(json.dumps({**report, "onnxruntime_ms": onnxruntime_ms}, indent=2))


def tune(job: Path, tuner: str, trials: int, sshd_pid: int) -> dict[str, Any]:
    command = [*COMMAND, "run", str(job), "--tuner", tuner, "--trials", str(trials), "--json"]
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, cwd=job.parent, stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            peak = max(peak, memory_below(run.pid) + memory_below(sshd_pid))
            time.sleep(2)
        result = json.loads(run.communicate()[0])["results"][0]
    if run.returncode:
        raise SystemExit(result["error"])
    return {
        "minutes": round((time.monotonic() - started) / 60, 1),
        "tuning_minutes": round(result["tuning_seconds"] / 60, 1),
        "peak_memory_mb": peak >> 20,
        **{key: result[key] for key in ("trials", "tasks", "selected", "devices", "module")},
    }


def memory_below(pid: int) -> int:
    """Proportional set size, so that what forked workers share is counted once."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
    return total


if __name__ == "__main__":
    main()
