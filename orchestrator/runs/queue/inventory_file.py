"""The service's inventory, which is read again whenever its file changes."""

import threading
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import InputError, UnavailableError
from orchestrator.runs.queue.policy import Overlap
from orchestrator.runs.queue.state import overlap_in
from orchestrator.spec.inventory.inventory import Inventory, is_written, load_inventory


class InventoryFile:
    def __init__(self, path: Path | None) -> None:
        """Load the inventory, or raise InputError."""
        self.path = (path or Path("devices.yaml")).absolute() if is_written(path) else None
        self._lock = threading.Lock()
        self._load(self._stamp())

    def current(self) -> Inventory:
        """Return the inventory. Raise UnavailableError while its file has a mistake in it."""
        with self._lock:
            if (stamp := self._stamp()) != self._loaded_stamp:
                try:
                    self._load(stamp)
                except InputError as error:
                    cause = f"the service's inventory has to be mended: {error.cause}"
                    raise UnavailableError(cause, error.remedy) from None
            return self.last_good

    def overlap(self) -> Overlap:
        self.current()
        return self.last_good_overlap

    def _load(self, stamp: object) -> None:
        self.last_good = load_inventory(self.path)
        self.last_good_overlap = overlap_in(self.last_good)
        self._loaded_stamp = stamp

    def _stamp(self) -> object:
        with suppress(OSError):
            status = self.path.stat() if self.path else None
            return status and (status.st_ino, status.st_size, status.st_ctime_ns)
        return "missing"
