"""What a stock flow is told to do, and what it leaves in its working folder."""

import json
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
KEY = "stock"
ROUNDS_FILE = "rounds.json"
PORT_FILE = "tracker-port"

# Under TVM's own, of 10 to 30 seconds, a MetaSchedule worker does not even finish its imports.
BUILD_TIMEOUT = 600
RUN_TIMEOUT = 60


@dataclass(frozen=True)
class Order:
    onnx_path: str
    machine: dict[str, Any]
    tracker_port: int
    trials: int
    seed: int
    warm: bool
    started: float
    """The system's monotonic clock, just before the flow's Python was started."""

    @classmethod
    def from_command_line(cls) -> "Order":
        return cls(**json.loads(sys.argv[1]))

    def elapsed(self) -> float:
        return time.monotonic() - self.started


@dataclass
class Round:
    seconds: float
    task: str
    trials: int
    valid: int
    guided: bool
    """The cost model was past its warm-up, in which it scores at random."""
    module: str | None = None
    """Built from the best records so far. Rounds that bring no better record share one."""


def checkpoints(rounds: list[Round], task_count: int) -> range:
    """The rounds after which a module is built: from when every task has had one, and the last."""
    return range(min(task_count, len(rounds)) - 1, len(rounds))


def save_rounds(rounds: list[Round]) -> None:
    Path(ROUNDS_FILE).write_text(json.dumps([asdict(each) for each in rounds], indent=1))
