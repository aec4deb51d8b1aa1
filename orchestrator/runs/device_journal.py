"""Saying and storing what becomes of the devices."""

from contextlib import suppress
from dataclasses import dataclass

from orchestrator.runs.control import Control
from orchestrator.store.database import Database, StoreError
from orchestrator.store.devices import record_reading, record_state
from orchestrator.store.parts import Part


@dataclass(frozen=True)
class DeviceJournal:
    """A full disk must not end the farm's threads. A run's own next write reports it."""

    database: Database
    control: Control
    part: Part | None = None

    def announce(self, name: str, state: str, detail: str) -> None:
        with suppress(StoreError):
            record_state(self.database, name, state, detail, self.part)
        self.control.say(f"{name} is {state}" + (f": {detail}" if detail else ""))
        if state == "quarantined":
            self.control.on_quarantine(name, detail)

    def note_reading(self, name: str, quantity: str, value: float) -> None:
        with suppress(StoreError):
            record_reading(self.database, name, quantity, value)
