"""Trials in the same time on four slow devices and on one. Needs root, for network namespaces.

The devices are simulated: real servers behind sshd, where each candidate sleeps as it is loaded.
"""

import argparse
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.workbench import TOOLCHAINS, tune
from tests.support.boards import running_board
from tests.support.command import QUICK_MEASURE, write_inventory
from tests.support.namespaces import namespace
from tests.support.rigged_compiler import RiggedCompiler

_DEVICES = 4
_SECONDS_PER_TRIAL = 2


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pool", description=__doc__)
    parser.add_argument("--tuner", choices=TOOLCHAINS, default="meta_schedule")
    parser.add_argument("--seconds", type=int, default=90, help="of tuning, for each pool")
    options = parser.parse_args()
    one, all_four = (_trials(count, options.tuner, options.seconds) for count in (1, _DEVICES))
    report = {"simulated": True, "one": one, "four": all_four, "ratio": round(all_four / one, 2)}
    print(json.dumps(report, indent=2))


def _trials(device_count: int, tuner: str, seconds: int) -> int:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        host = stack.enter_context(namespace())
        boards = [stack.enter_context(running_board(host, n + 1)) for n in range(device_count)]
        write_inventory(
            folder, *(each.device(f"slow-{n}", "slow") for n, each in enumerate(boards))
        )
        compiler = RiggedCompiler(folder / "compiler")
        compiler.set_pace(_SECONDS_PER_TRIAL)
        job = {
            "model": {"builtin": "tiny", "resolution": 96, "width": 4},
            "devices": "slow",
            "tuning": {"tuner": tuner, "time": f"{seconds}s", "compiler": str(compiler.path)},
            "measure": QUICK_MEASURE,
        }
        run = tune(folder, job, folder / "home", launcher=host.launcher)
    return int(run.result["trials"]["total"])


if __name__ == "__main__":
    main()
