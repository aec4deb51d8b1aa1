"""What each generation of TVM provides to the rest of the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from orchestrator.engine.measure.candidates import Measure, Recipe
from orchestrator.messages.protocol import Machine, Task, Trial, Tune


class Model(Protocol):
    """An imported model, with the tuner that goes with its toolchain."""

    tasks: list[Task]

    def tune(self, request: Tune, measure: Measure, threads: int) -> None:
        """Search until `measure` has no budget left, or there is nothing new to try."""

    def recipe(self, trial: Trial) -> Recipe:
        """How a worker builds that trial's kernel again."""

    def build_untuned(self) -> Any:
        """The best that can be made without records."""

    def build(self, records: Sequence[Trial]) -> tuple[Any, int]:
        """The whole model, ready for `export_library`, and how many tasks used a record."""


class LoadedModel(Protocol):
    """A whole model on a device."""

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]: ...

    def time(self, min_repeat_ms: int) -> float:
        """Seconds for one run on the last inputs."""


@dataclass(frozen=True)
class Backend:
    open_model: Callable[[str, Machine], Model]
    sentinel: Callable[[Machine], Recipe]
    load_model: Callable[[Any, Any], LoadedModel]
    """From a remote module and its device."""
    empty_tensor: Callable[[Sequence[int], str, Any], Any]
