"""Reads a store from outside, and remembers every trial that it has seen committed."""

import json
import sqlite3
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

_QUERY_ELSEWHERE = (
    "import json, sqlite3, sys;"
    "print(json.dumps(sqlite3.connect(sys.argv[1], uri=True).execute(sys.argv[2]).fetchall()))"
)


class Trial(NamedTuple):
    id: int
    scope: str
    workload: str
    fingerprint: str
    seconds: float | None
    failure: str | None
    detail: str
    device: str | None
    retries: int
    measured_at: float


class State(NamedTuple):
    device: str
    state: str
    detail: str
    at: float


class Ledger:
    def __init__(self, home: Path, launcher: Sequence[str] = ()) -> None:
        """`launcher` leads into the mount namespace that holds `home`, if one does."""
        self._uri = f"{(home / 'store.sqlite').as_uri()}?mode=ro"
        self._launcher = launcher
        self._seen: set[Trial] = set()

    def query(self, sql: str) -> list[Any]:
        """No rows while there is no store to read."""
        if self._launcher:
            command = [*self._launcher, sys.executable, "-ISc", _QUERY_ELSEWHERE, self._uri, sql]
            done = subprocess.run(command, capture_output=True, timeout=60)
            return list(json.loads(done.stdout or "[]"))
        try:
            with closing(sqlite3.connect(self._uri, uri=True, timeout=60)) as connection:
                return connection.execute(sql).fetchall()
        except sqlite3.OperationalError:
            return []

    def trials(self) -> list[Trial]:
        rows = self.query(f"SELECT {', '.join(Trial._fields)} FROM trials ORDER BY id")
        trials = [Trial(*row) for row in rows]
        self._seen.update(trials)
        return trials

    def states(self, device: str, since: float = 0) -> list[State]:
        columns = ", ".join(State._fields)
        sql = f"SELECT {columns} FROM device_states WHERE device = '{device}' AND at >= {since}"
        return [State(*row) for row in self.query(f"{sql} ORDER BY id")]

    def is_ready(self, device: str) -> bool:
        states = self.states(device)
        return bool(states) and states[-1].state == "ready"

    def lost(self) -> set[Trial]:
        """Trials that were committed once, and are now gone or changed."""
        kept = set(self.trials())
        return self._seen - kept

    def measured_twice(self) -> int:
        times = Counter((each.scope, each.workload, each.fingerprint) for each in self.trials())
        return sum(count > 1 for count in times.values())

    def failed_on_a_device(self) -> list[Trial]:
        return [trial for trial in self.trials() if trial.failure and trial.device]

    def failed_to_build(self) -> list[Trial]:
        return [trial for trial in self.trials() if trial.failure and not trial.device]
