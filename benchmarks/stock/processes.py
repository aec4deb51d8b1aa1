"""Commands that end with the benchmark, however that ends."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import RunError

# A watcher ends the command's process group when the pipe from this process closes.
_WATCHED = 'exec 3<&0 </dev/null; (cat <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-'
_TICK = 0.02


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    output: Path
    errors: Path

    def wait_until(self, is_ready: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            if self.process.poll():
                raise self._failure(f"ended with status {self.process.returncode}")
            if time.monotonic() > deadline:
                raise self._failure(f"was still not done after {seconds:.0f} s")
            time.sleep(_TICK)

    def finish(self, seconds: float) -> None:
        self.wait_until(lambda: self.process.poll() == 0, seconds)

    def _failure(self, what: str) -> RunError:
        return RunError(f"{self.output.stem} {what}", f"See {self.errors} and {self.output.name}.")


@contextmanager
def running(
    name: str, command: Sequence[object], folder: Path, environment: Mapping[str, str]
) -> Iterator[Running]:
    """Runs in that folder, and writes NAME.out and NAME.err there."""
    output, errors = folder / f"{name}.out", folder / f"{name}.err"
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        process = subprocess.Popen(
            ["sh", "-c", _WATCHED, name, *map(str, command)],
            cwd=folder,
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        yield Running(process, output, errors)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
