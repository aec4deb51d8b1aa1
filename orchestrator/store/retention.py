"""Deletes what has grown old: readings, uploads, results' files and cached models."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.paths import cache_dir
from orchestrator.store.database import Database
from orchestrator.store.queue.submissions import (
    EXPORT_FILE,
    SubmissionRecord,
    unfinished_submissions,
)
from orchestrator.store.run_lock import AlreadyRunning
from orchestrator.store.runs import RunRecord

# The rest of the cache, such as toolchains and runtimes, grows only with upgrades.
_CACHED_FOR_MODELS = ("models", "kernels", "hub", "hashes")
_READINGS_AT_A_TIME = 20_000  # Runs wait for each transaction.


@dataclass(frozen=True)
class Retention:
    """The seconds for which each kind is kept after its last use. None is for ever."""

    readings: float | None
    uploads: float | None
    results: float | None
    cache: float | None


def apply_retention(
    database: Database, retention: Retention, *, dry_run: bool = False, now: float | None = None
) -> dict[str, int]:
    """Delete what is past its time, and return how many there were of each kind."""
    now, counts = now or time.time(), dict.fromkeys(vars(retention), 0)
    if retention.readings:
        counts["readings"] = _prune_readings(database, now - retention.readings, dry_run)
    if retention.uploads:
        with database.transaction():  # Nothing is accepted meanwhile.
            unused = list(_old_uploads(database, now - retention.uploads))
            counts["uploads"] = _delete(unused, dry_run)
            if not dry_run:
                database.query("DELETE FROM uploads WHERE used_at < ?", [now - retention.uploads])
    if retention.results:
        counts["results"] = _delete(_old_results(database, now - retention.results), dry_run)
    if retention.cache:
        counts["cache"] = _delete(_old_cache_entries(now - retention.cache), dry_run)
    return counts


def _prune_readings(database: Database, before: float, dry_run: bool) -> int:
    count = database.query("SELECT count(*) FROM device_readings WHERE at < ?", [before])[0][0]
    sql = """DELETE FROM device_readings
        WHERE rowid IN (SELECT rowid FROM device_readings WHERE at < ? LIMIT ?)"""
    for _ in range(0, 0 if dry_run else count, _READINGS_AT_A_TIME):
        database.query(sql, [before, _READINGS_AT_A_TIME])
    return int(count)


def _old_uploads(database: Database, before: float) -> Iterator[Path]:
    """Yield the uploads that no unfinished job needs, and the kits that were made to download."""
    needed = {
        file.sha256
        for row in unfinished_submissions(database)
        for file in SubmissionRecord(database, row["number"]).request.files.values()
    }
    recent = database.query("SELECT sha256 FROM uploads WHERE used_at >= ?", [before])
    needed |= {row["sha256"] for row in recent}
    home = database.home
    for path in (*home.glob("uploads/*"), *home.glob(f"queue/*/{EXPORT_FILE}")):
        is_ours = len(path.name) == 64 or path.suffix == ".draft" or path.name == EXPORT_FILE
        with suppress(FileNotFoundError):
            if is_ours and path.name not in needed and path.stat().st_mtime < before:
                yield path


def _old_results(database: Database, before: float) -> Iterator[Path]:
    """Yield each old run's folders of modules while holding its lock. Its records stay."""
    sql = """SELECT id FROM runs WHERE started_at < :before
        AND NOT EXISTS (SELECT 1 FROM results WHERE run = runs.id AND measured_at >= :before)"""
    for (run,) in database.query(sql, {"before": before}):
        lock = RunRecord(database, run).lock
        if (folders := list(lock.folder.glob("*/result-*"))) and not lock.is_held:
            with suppress(AlreadyRunning), lock.held(is_a_start=False):
                yield from folders


def _old_cache_entries(before: float) -> Iterator[Path]:
    for path in (each for name in _CACHED_FOR_MODELS for each in cache_dir().glob(f"{name}/*")):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < before:
                yield path


def _delete(paths: Iterable[Path], dry_run: bool) -> int:
    count = 0
    for path in paths:
        count += 1
        if not dry_run and path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif not dry_run:
            path.unlink(missing_ok=True)
    return count
