"""Trials a second in a wide pool. THIS IS A SIMULATION: its builders and devices only sleep.

The search, its queue of builds, its messages and the commits to the store are real.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import asdict
from os import environ
from pathlib import Path

from benchmarks.workbench import TOOLCHAINS
from orchestrator.messages.channel import Channel
from orchestrator.messages.protocol import TrialMeasured
from orchestrator.models.builtin import build_builtin
from orchestrator.models.normalize import normalize
from orchestrator.runs.session.plan import plan_pool
from orchestrator.runs.session.request import PoolRequest
from orchestrator.spec.inventory.devices import LocalDevice
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.store.database import Database
from orchestrator.store.runs import resume_or_create


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide_pool", description=__doc__)
    add = parser.add_argument
    add("--tuners", nargs="+", choices=TOOLCHAINS, default=list(TOOLCHAINS))
    add("--seconds", type=float, default=90, help="of tuning; default: %(default)s")
    add("--devices", type=int, default=100, help="default: %(default)s")
    add("--builders", type=int, default=64, help="default: %(default)s")
    add("--build-seconds", type=float, default=0.3, help="default: %(default)s")
    add("--device-seconds", type=float, default=0.5, help="default: %(default)s")
    options = parser.parse_args()
    for tuner in options.tuners:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps({"simulated": True, "tuner": tuner, **_run(tuner, folder, options)}))


def _run(tuner: str, folder: str, options: argparse.Namespace) -> dict[str, object]:
    inventory = Inventory(devices=(LocalDevice(name="here", key="local", threads=1),))
    with closing(plan_pool(PoolRequest(inventory, TOOLCHAINS[tuner], "local"))) as plan:
        toolchain = plan.toolchain
    normalize(build_builtin("mobilenet_v1"), model := Path(folder, "model.onnx"))
    database = Database(Path(folder, "home"))
    run = resume_or_create(
        database, "", name="wide", model="", tuner=tuner, keys=["wide"], fresh=False
    )
    [pool_run] = run.pool_runs
    pool_run.enter_scope("wide", {})

    ours, theirs = socket.socketpair()
    settings = {**vars(options), "tuner": tuner, "build_target": asdict(plan.build_target)}
    script = Path(__file__).with_name("engine.py")
    with theirs:
        engine = subprocess.Popen(
            [toolchain.python, "-I", script, toolchain.name, model, json.dumps(settings)],
            stdin=theirs.fileno(),
            stdout=subprocess.PIPE,
            env={**environ, "TOPHUB_LOCATION": "NONE", "ORCHESTRATE_LOCKS": folder},
        )
    commits = []
    for message in Channel(ours):
        if isinstance(message, TrialMeasured):
            pool_run.add_trial(message.trial, 0)
            commits.append(time.time())
    report = json.loads(engine.communicate()[0].splitlines()[-1])
    started, seconds = report["started_at"], commits[-1] - report["started_at"]
    return {
        "trials": len(commits),
        "seconds": round(seconds, 1),
        "trials_a_second": round(len(commits) / seconds, 1),
        "by_ten_seconds": [
            sum(start <= at - started < start + 10 for at in commits) / 10
            for start in range(0, int(seconds) - 9, 10)
        ],
        "engine_cpu_ms_a_trial": round(1000 * report["cpu_seconds"] / len(commits), 1),
    }


if __name__ == "__main__":
    main()
