"""Runs one whole `orchestrate run` on an empty store."""

import json
import shutil
import sys
import time

from benchmarks.stock.bench import Bench, write_job
from benchmarks.stock.processes import running
from benchmarks.stock.runs import Checkpoint, Run


def run_product(bench: Bench, run: Run) -> list[Checkpoint]:
    """Its clock runs from the command's start to its exit, past verifying and measuring."""
    folder = run.folder(bench)
    job = write_job(folder, bench.network, run.tuner, run.seed)
    command = [sys.executable, "-m", "orchestrator", "run", job, "--devices", bench.inventory]
    command += ["--trials", str(run.trials), "--json"]
    environment = {"ORCHESTRATE_HOME": str(folder / "home")}
    started = time.monotonic()
    with running("orchestrate", command, folder, environment) as product:
        product.finish(run.deadline)
        seconds = time.monotonic() - started
    result = json.loads(product.output.read_text())["results"][0]
    shutil.copyfile(result["module"], folder / "module.so")
    return [Checkpoint(seconds, result["trials"]["total"], result["trials"]["valid"], "module.so")]
