"""Describes submissions for the API and the pages: who asked for what, and where it stands."""

import json
import sqlite3
import time
from dataclasses import dataclass
from functools import cached_property

from orchestrator import SCHEMA_VERSION
from orchestrator.runs.queue.policy import Overlap, expected_starts
from orchestrator.runs.queue.state import QueueState
from orchestrator.store.campaign_documents import document_of
from orchestrator.store.database import Database
from orchestrator.store.documents import timestamp
from orchestrator.store.queue.lookup import Found
from orchestrator.store.queue.submissions import ID_PREFIX
from orchestrator.store.queue.summary import SubmissionSummary
from orchestrator.store.results import Document
from orchestrator.store.status import UNFINISHED, UNFINISHED_SQL, RunStatus


@dataclass(frozen=True)
class QueueView:
    """The queue at one moment."""

    database: Database
    overlap: Overlap
    most_running: int

    def unfinished(self) -> list[SubmissionSummary]:
        """Return the running submissions, and then the waiting ones in their order."""
        state = self._state
        return [self.summary(state.rows[each.number]) for each in (*state.running, *state.waiting)]

    def ended(self, count: int) -> list[SubmissionSummary]:
        sql = f"""SELECT * FROM submissions WHERE status NOT IN {UNFINISHED_SQL}
            ORDER BY ended_at DESC LIMIT ?"""
        return list(map(self.summary, self.database.query(sql, [count])))

    def summary(self, row: sqlite3.Row) -> SubmissionSummary:
        number, is_queued = row["number"], row["status"] == RunStatus.QUEUED
        position, wait = self._places.get(number, (None, None)) if is_queued else (None, None)
        starts_at = None if wait is None else max(time.time() + wait, row["not_before"])
        pools = (key for keys in json.loads(row["pools"]).values() for key in keys)
        return SubmissionSummary(
            id=f"{ID_PREFIX}{number}",
            kind=row["kind"],
            name=row["name"],
            author=row["author"],
            priority=row["priority"],
            pools=list(dict.fromkeys(pools)),
            status=RunStatus(row["status"]),
            position=position,
            expected_start_at=timestamp(starts_at) if starts_at else None,
            submitted_at=timestamp(row["submitted_at"]),
            ended_at=row["ended_at"] and timestamp(row["ended_at"]),
            run=row["run"],
            trials=row["trials"],
            exit_status=row["exit_status"],
            error=row["error"],
            cancelled_by=row["cancelled_by"],
        )

    def document(self, found: Found) -> Document:
        """Return the document of a run, a campaign or a bench, with its `submission` if any."""
        if found.submission is None:
            return document_of(found.started_work()).as_json()
        summary, work = self.summary(found.submission.row), found.submission.work
        if summary.status not in UNFINISHED:
            document = found.submission.final_document
        elif summary.status == RunStatus.RUNNING and work and work.lock.is_held:
            document = document_of(work).as_json()
        else:
            document = None
        return {
            "schema_version": SCHEMA_VERSION,
            **(document or _before_any_result(summary)),
            "status": summary.status,
            "submission": summary.as_json(),
        }

    @cached_property
    def _state(self) -> QueueState:
        return QueueState.read(self.database)

    @cached_property
    def _places(self) -> dict[int, tuple[int, float]]:
        """Each waiting submission's place among those for its pools, and its seconds to wait."""
        state, places = self._state, {}
        waits = expected_starts(state.waiting, state.running, self.overlap, self.most_running)
        ahead: dict[str, set[int]] = {}
        for entry in state.waiting:
            hardware = {other for pool in entry.pools for other in self.overlap(pool)}
            rivals = set[int]().union(*(ahead.get(pool, ()) for pool in hardware))
            places[entry.number] = len(rivals) + 1, waits[entry.number]
            for pool in entry.pools:
                ahead.setdefault(pool, set()).add(entry.number)
        return places


def _before_any_result(summary: SubmissionSummary) -> Document:
    """Return a document in which the submission's id stands in for a run that it lacks."""
    common = {"name": summary.name, "started_at": summary.submitted_at}
    common |= {"error": summary.error} if summary.error else {}
    if summary.kind == "campaign":
        empty: Document = {"ends_at": None, "jobs": [], "runs": []}
        return {"campaign": summary.run or summary.id, **common, **empty}
    return {"run": summary.run or summary.id, **common, "results": []}
