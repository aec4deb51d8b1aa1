"""A compiler for `tuning.compiler` whose candidates are slow to load, or crash, or spin.

Slow loading keeps a device in the middle of a remote call, at no cost in CPU time and with no
effect on the timings.
"""

import contextlib
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import psutil

from tests.support.programs import require

_SOURCE = Path(__file__).with_name("rigged_kernels.c")


class RiggedCompiler:
    def __init__(self, folder: Path, bad: Mapping[int, str] | None = None) -> None:
        """`bad` says "segfault" or "spin" for some of an engine's builds, counted from 1."""
        folder.mkdir()
        self.path = folder / "cc"
        self._folder = folder
        # An engine numbers its kernels. Number 0 checks the devices, and is left alone.
        cases = ["*/kernel0.so*) ;;"]
        for number, kind in [*(bad or {}).items(), ("[0-9]*", "slow")]:
            rigging = f"-Wl,--allow-multiple-definition {shlex.quote(self._compile(kind))}"
            cases.append(f'*/kernel{number}.so*) set -- {rigging} "$@" ;;')
        self._wrap("cc", "\n".join(['case "$*" in', *cases, "esac"]))
        self._wrap("c++")

    def set_pace(self, seconds: int) -> None:
        """How long each candidate takes to load, from now on."""
        (self._folder / "pace").write_text(str(seconds))

    def bad_runs(self) -> Counter[str]:
        return Counter((self._folder / "bad-runs").read_text().split())

    def _compile(self, kind: str) -> str:
        path = self._folder / f"{kind}.o"
        defines = [f"-D{kind.upper()}", f'-DRIG="{self._folder}"']
        command = [require("cc"), "-c", "-fPIC", *defines, _SOURCE, "-o", path]
        subprocess.run(command, check=True, timeout=60)
        return str(path)

    def _wrap(self, program: str, prelude: str = "") -> None:
        script = self._folder / program
        script.write_text(f'#!/bin/sh\n{prelude}\nexec {shlex.quote(require(program))} "$@"\n')
        script.chmod(0o755)


def is_mid_trial(server: Iterable[psutil.Process]) -> bool:
    for process in server:
        with contextlib.suppress(OSError):
            if Path(f"/proc/{process.pid}/comm").read_text() == "mid-trial\n":
                return True
    return False
