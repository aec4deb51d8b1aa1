"""One timed run of a flow, and keeping its result between commands."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from benchmarks.stock.bench import Bench
from orchestrator.errors import InputError
from orchestrator.store.files import write_atomically

Flow = Literal["stock", "warm", "product"]
FLOWS: tuple[Flow, ...] = ("stock", "warm", "product")

_RESULT = "result.json"


@dataclass(frozen=True)
class Checkpoint:
    """A module, and what had been spent when it could be had."""

    seconds: float
    trials: int
    valid: int
    module: str
    """A file in the run's folder."""
    guided_rounds: int | None = None
    """Stock's rounds after its random warm-up."""


@dataclass(frozen=True)
class Run:
    flow: Flow
    tuner: str
    seed: int
    trials: int

    def __str__(self) -> str:
        return f"{self.flow} {self.tuner}, seed {self.seed}, {self.trials} trials"

    @property
    def deadline(self) -> float:
        """Seconds, far more than any flow needs. Stock TVM waits for ever on a lost server."""
        return 1800 + 20 * self.trials

    def folder(self, bench: Bench) -> Path:
        return bench.folder / self.flow / self.tuner / f"seed-{self.seed}-trials-{self.trials}"


def kept_result(bench: Bench, run: Run) -> list[Checkpoint] | None:
    path = run.folder(bench) / _RESULT
    if not path.exists():
        return None
    remedy = f"Name another --folder, or delete {path.parent} to run it again."
    try:
        result = json.loads(path.read_text())
        conditions = dict(result["conditions"])
        checkpoints = [Checkpoint(**each) for each in result["checkpoints"]]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: this is not a result of this benchmark", remedy) from None
    for name, now in bench.conditions(run.tuner).items():
        if (then := conditions.get(name)) != now:
            raise InputError(f"{path}: its {name} was {then}, and here it is {now}", remedy)
    return checkpoints


def keep_result(bench: Bench, run: Run, checkpoints: list[Checkpoint]) -> None:
    result = {
        "conditions": bench.conditions(run.tuner),
        "checkpoints": [asdict(each) for each in checkpoints],
    }
    write_atomically(run.folder(bench) / _RESULT, json.dumps(result, indent=1) + "\n")


def forget(bench: Bench, run: Run) -> None:
    """The result goes first, so that an interruption cannot leave it without its modules."""
    folder = run.folder(bench)
    (folder / _RESULT).unlink(missing_ok=True)
    if folder.exists():
        shutil.rmtree(folder)
