"""What became of each device, and what was read off it."""

import time
from dataclasses import dataclass

from orchestrator.store.database import Database
from orchestrator.store.parts import Part


@dataclass(frozen=True)
class DeviceState:
    name: str
    state: str
    detail: str
    at: float


def record_state(
    database: Database, device: str, state: str, detail: str, part: Part | None = None
) -> None:
    database.insert(
        "device_states",
        device=device,
        state=state,
        detail=detail,
        run=part and part.run,
        position=part and part.position,
        at=time.time(),
    )


def record_reading(database: Database, device: str, quantity: str, value: float) -> None:
    database.insert(
        "device_readings", device=device, quantity=quantity, value=value, at=time.time()
    )


def quarantines(database: Database) -> dict[str, str]:
    """The reason, for each device that has run no kernel since it was quarantined."""
    rows = database.query(
        """SELECT device, state, detail, max(id) FROM device_states
        WHERE state IN ('quarantined', 'ready') GROUP BY device"""
    )
    return {row["device"]: row["detail"] for row in rows if row["state"] == "quarantined"}


def states_in(part: Part) -> list[DeviceState]:
    """The latest state of each device, since the run last started."""
    rows = part.database.query(
        """SELECT device, state, detail, at, max(device_states.id)
        FROM device_states JOIN runs ON runs.id = run
        WHERE run = ? AND position = ? AND at >= started_at GROUP BY device ORDER BY device""",
        [part.run, part.position],
    )
    return [DeviceState(*row[:4]) for row in rows]
