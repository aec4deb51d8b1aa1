"""Starts a service, and starts it again whenever it ends."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager

from orchestrator.errors import UnavailableError
from orchestrator.farm.errors import DeviceError, blame
from orchestrator.farm.service import Service

Notify = Callable[[str, str, str], None]
"""Told a device's name, its new state, and the details. Called from any thread."""

Launch = Callable[[threading.Event], AbstractContextManager[Service]]
"""Connects, starts the service and waits until it is ready, or until the event is set."""

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 10.0
_STEADY_SECONDS = 5.0
_STOP_SECONDS = 10.0


class Keeper:
    """The states it tells of are "ready", "restarting" and "down"."""

    def __init__(self, name: str, launch: Launch, notify: Notify) -> None:
        self._name = name
        self._launch = launch
        self._notify = notify
        self._first_start: Future[DeviceError | None] = Future()
        self._stopping = threading.Event()
        self._restart_reason: str | None = None
        self._thread = threading.Thread(target=self._run, name=f"keeper {name}", daemon=True)
        self._thread.start()

    def first_failure(self) -> DeviceError | None:
        """Waits for the first start. A service that fails that one is not tried again."""
        return self._first_start.result()

    def restart(self, reason: str) -> None:
        """Returns at once. A restart that is already under way stands for this one too."""
        self._restart_reason = reason

    def ask_to_stop(self) -> None:
        self._stopping.set()

    def stop(self) -> None:
        self.ask_to_stop()
        self._thread.join(_STOP_SECONDS)

    def _run(self) -> None:
        try:
            self._keep()
        except BaseException as bug:
            if self._first_start.done():
                raise
            self._first_start.set_exception(bug)

    def _keep(self) -> None:
        pause = 0.0
        while True:
            try:
                if self._serve_once() > _STEADY_SECONDS:
                    pause = 0.0
            except (UnavailableError, OSError) as error:
                failure = blame(self._name, error)
                if not self._first_start.done():
                    self._first_start.set_result(failure)
                    return
                if not self._stopping.is_set():
                    self._notify(self._name, "down", f"{failure.step}: {failure.detail}")
            if self._stopping.wait(pause):
                return
            pause = min(max(2 * pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)

    def _serve_once(self) -> float:
        """How many seconds the service was of use."""
        with self._launch(self._stopping) as service:
            self._restart_reason = None
            self._notify(self._name, "ready", "")
            if not self._first_start.done():
                self._first_start.set_result(None)
            since = time.monotonic()
            while not self._stopping.wait(0.1):
                if (
                    reason := service.why_ended()
                    if service.ended.is_set()
                    else self._restart_reason
                ):
                    self._notify(self._name, "restarting", reason)
                    break
            return time.monotonic() - since
