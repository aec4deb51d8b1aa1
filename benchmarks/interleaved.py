"""Time modules in turn and in one sitting, since a machine's speed drifts within minutes."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from orchestrator.toolchains.discovery import Toolchain

_TIMER = Path(__file__).with_name("timer.py")
_ROUNDS = 25


def time_in_turn(modules: dict[str, tuple[Toolchain, str]], inputs: Path) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in modules}
    with ExitStack() as stack:
        timers = {
            name: stack.enter_context(
                subprocess.Popen(
                    [chain.python, "-I", _TIMER, path, inputs],
                    env={**os.environ, "TVM_NUM_THREADS": "1", "TVM_BIND_THREADS": "0"},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                )
            )
            for name, (chain, path) in modules.items()
        }
        for _ in range(1 + _ROUNDS):
            for name, timer in timers.items():
                assert timer.stdin and timer.stdout
                timer.stdin.write(b"\n")
                times[name].append(float(timer.stdout.readline()))
    # The first round ran while the others were still loading.
    return {name: each[1:] for name, each in times.items()}
