"""Work for a device, and the rule that says when its failure is its own fault."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from orchestrator.engine.failure import Failure, Overdue
from orchestrator.engine.measure.device import Device

T = TypeVar("T")

_ATTEMPTS_OF_A_DEVICE_KILLER = 4


@dataclass
class Errand(Generic[T]):
    work: Callable[[Device], T]
    only_on: str | None = None
    future: Future[T] = field(default_factory=Future)
    device: str | None = None
    """Where it last ran."""
    failures: list[Failure] = field(default_factory=list)

    def is_to_blame(self, device_survived: bool) -> bool:
        """A lost link and a crashing kernel raise the same error, so one failure shows nothing.

        Every later attempt starts on a device that has just passed its check. The errand is to
        blame if that device passes again right after, or if the errand has hung twice: a spinning
        kernel can keep a server busy. One that keeps taking servers down is given up too.
        """
        if len(self.failures) < 2:
            return False
        hung = sum(isinstance(failure, Overdue) for failure in self.failures)
        return device_survived or hung >= 2 or len(self.failures) >= _ATTEMPTS_OF_A_DEVICE_KILLER


class ErrandQueue:
    def __init__(self) -> None:
        self._waiting: list[Errand[Any]] = []
        self._changed = threading.Condition()

    def put(self, errand: Errand[Any]) -> None:
        with self._changed:
            self._waiting.append(errand)
            self._changed.notify_all()

    def wait_for_work(self, device: str, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: bool(self._suited_to(device)), timeout)

    def take(self, device: str) -> Errand[Any] | None:
        with self._changed:
            suited = self._suited_to(device)
            if not suited:
                return None
            # Prefer what has not failed here: another device is the better judge of that.
            errand = next((each for each in suited if each.device != device), suited[0])
            self._waiting = [each for each in self._waiting if each is not errand]
            return errand

    def _suited_to(self, device: str) -> list[Errand[Any]]:
        self._waiting = [errand for errand in self._waiting if not errand.future.cancelled()]
        return [errand for errand in self._waiting if errand.only_on in (None, device)]
