"""Reads the queue from the store, in the form that the policy takes."""

import json
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from orchestrator.runs.bench.options import SHORT_BENCH
from orchestrator.runs.queue.policy import Entry, Overlap, in_order
from orchestrator.runs.scheduler.executor import hardware_of
from orchestrator.runs.scheduler.time_budget import Requirements
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.states import DeviceState
from orchestrator.store.database import Database
from orchestrator.store.heartbeats import HEARTBEAT_TIMEOUT_SECONDS
from orchestrator.store.queue.submissions import recent_use, unfinished_submissions
from orchestrator.store.runs import RunRecord
from orchestrator.store.status import UNFINISHED, RunStage, RunStatus

_FAIR_SHARE_WINDOW = 86400
# A user's short jobs go first for this much of an hour, so that a stream of them starves nobody.
_SHORT_SECONDS_AN_HOUR = 1200
_LEAST_SECONDS_LEFT = 5
_RESUMABLE = (RunStage.TUNING, RunStage.ACCURACY)
_BEFORE_THE_LEASE = (RunStage.NONE, RunStage.IMPORTING, RunStage.STARTING)
_SECONDS_TO_LEASE = 120


@dataclass(frozen=True)
class QueueState:
    waiting: list[Entry]
    """In the order in which they are considered."""
    running: list[Entry]
    due: list[Entry]
    """The waiting entries, but for those that pause or whose run somebody else has."""
    rows: Mapping[int, sqlite3.Row]

    @classmethod
    def read(cls, database: Database) -> Self:
        rows = {row["number"]: row for row in unfinished_submissions(database)}
        short_use = recent_use(database, 3600, only_short=True)
        waiting, running = [], []
        for row in rows.values():
            if row["status"] == RunStatus.RUNNING:
                running.append(_running(database, row))
            else:
                has_quota = short_use.get(row["author"], 0) < _SHORT_SECONDS_AN_HOUR
                pools = {key for keys in json.loads(row["pools"]).values() for key in keys}
                waiting.append(_entry(row, pools, is_short=row["is_short"] and has_quota))
        used = recent_use(database, _FAIR_SHARE_WINDOW)
        waiting = in_order(waiting, running, used)
        due = [each for each in waiting if _is_due(database, rows[each.number])]
        return cls(waiting, running, due, rows)


def in_the_way_of_a_bench(database: Database, state: QueueState, overlap: Overlap) -> set[int]:
    """Return the jobs whose leases a short `orchestrate bench` on this store is waiting for."""
    sql = """
        SELECT key, state, at, max(device_states.id) FROM watches
            CROSS JOIN device_states ON watch = watches.id JOIN devices ON devices.name = device
        WHERE watches.seen_at > ? AND NOT is_over AND holder GLOB ? GROUP BY watch, device
    """
    given = [time.time() - HEARTBEAT_TIMEOUT_SECONDS, f"* ({SHORT_BENCH}, process *)"]
    waits = [row for row in database.query(sql, given) if row["state"] == DeviceState.WAITING]
    return {
        entry.number
        for entry in state.running
        for wait in waits
        # A job that has started since is behind the bench in the devices' own queues.
        if entry.can_yield
        and entry.pools & overlap(wait["key"])
        and state.rows[entry.number]["resumed_at"] < wait["at"]
    }


def _is_due(database: Database, row: sqlite3.Row) -> bool:
    is_busy = row["run"] and RunRecord(database, row["run"]).lock.is_held
    return row["not_before"] <= time.time() and not is_busy


def overlap_in(inventory: Inventory) -> Overlap:
    hardware = {key: Requirements(hardware_of(inventory.pool(key))) for key in inventory.pool_keys}

    @cache
    def overlap(key: str) -> frozenset[str]:
        own = hardware.get(key, Requirements(frozenset()))
        return frozenset([key, *(each for each in hardware if own.clashes_with(hardware[each]))])

    return overlap


def _running(database: Database, row: sqlite3.Row) -> Entry:
    """Return a running submission without the pools that it has finished with."""
    pools_of: dict[str, list[str]] = json.loads(row["pools"])
    jobs = database.query("SELECT * FROM campaign_jobs WHERE campaign = ?", [row["run"]])
    sql = """SELECT key, status, stage FROM parts
        WHERE run IN (SELECT :it UNION SELECT run FROM campaign_jobs WHERE campaign = :it)"""
    parts = database.query(sql, {"it": row["run"]})
    # What was interrupted has yet to be resumed.
    open_statuses = (*UNFINISHED, RunStatus.INTERRUPTED)
    pools = {key for keys in pools_of.values() for key in keys}
    if jobs:
        names = [job["name"] for job in jobs if job["status"] in open_statuses]
        pools = {key for name in names for key in pools_of.get(name, ())} or pools
    elif any(part["status"] == RunStatus.RUNNING for part in parts):
        pools = {part["key"] for part in parts if part["status"] in open_statuses}
    can_yield = any(p["status"] == RunStatus.RUNNING and p["stage"] in _RESUMABLE for p in parts)
    entry = replace(_entry(row, pools, is_short=row["is_short"]), can_yield=can_yield)
    if row["kind"] != "job":  # A campaign or a bench may lease a pool several times.
        return entry
    leased = {
        part["key"]
        for part in parts
        if part["status"] == RunStatus.RUNNING and part["stage"] not in _BEFORE_THE_LEASE
    }
    is_starting = time.time() - row["resumed_at"] < _SECONDS_TO_LEASE
    return replace(entry, leased=frozenset(leased), is_starting=is_starting)


def _entry(row: sqlite3.Row, pools: set[str], *, is_short: bool) -> Entry:
    return Entry(
        number=row["number"],
        author=row["author"],
        pools=frozenset(pools),
        seconds_left=max(_LEAST_SECONDS_LEFT, row["estimated_seconds"] - row["seconds_spent"]),
        priority=row["priority"],
        is_short=bool(is_short),
        has_started=row["started_at"] is not None,
    )
