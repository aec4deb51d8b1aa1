"""Applies the service's retention when it starts, and then every hour."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.errors import OrchestratorError
from orchestrator.store.database import Database
from orchestrator.store.retention import Retention, apply_retention

_INTERVAL = 3600


@contextmanager
def housekeeping(home: Path, retention: Retention, say: Callable[[str], None]) -> Iterator[None]:
    done = threading.Event()

    def keep_pruning() -> None:
        while not done.is_set():
            try:
                with Database(home) as database:
                    apply_retention(database, retention)
            except (OrchestratorError, OSError) as error:
                say(f"warning: old data could not be deleted: {error}")
            done.wait(_INTERVAL)

    threading.Thread(target=keep_pruning, name="housekeeping", daemon=True).start()
    try:
        yield
    finally:
        done.set()
