"""How often things are done, and tried again."""

import math
import time

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 4.0
_CALM_SECONDS = 15.0


class Every:
    """Due at once, and then once in so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = -math.inf

    def is_due(self) -> bool:
        if due := time.monotonic() - self._last >= self._seconds:
            self._last = time.monotonic()
        return due


class BackOff:
    """Pauses that grow while failures follow each other, but stay short enough that a device is
    soon back at work after a fault of any length."""

    def __init__(self) -> None:
        self._pause = 0.0
        self._last = -math.inf

    def next_pause(self) -> float:
        if time.monotonic() - self._last > _CALM_SECONDS:
            self._pause = 0.0
        else:
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        self._last = time.monotonic()
        return self._pause
