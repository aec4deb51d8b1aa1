"""The queue's entries, from their acceptance to their end."""

import json
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orchestrator.spec.submission import Submission
from orchestrator.store.campaigns import CampaignRecord
from orchestrator.store.database import Database
from orchestrator.store.queue.audit import record_action
from orchestrator.store.results import Document
from orchestrator.store.run_lock import RunLock
from orchestrator.store.runs import RunRecord
from orchestrator.store.status import UNFINISHED_SQL, RunStatus

Kind = Literal["job", "campaign", "bench", "export"]

ID_PREFIX = "job-"
EXPORT_FILE = "export.zip"
CANCELLED_EXIT_STATUS = 130


@dataclass(frozen=True)
class Needs:
    """What the queue must know of a submission to place it."""

    kind: Kind
    name: str
    pools: Mapping[str, Sequence[str]]
    """The keys of the pools, by the name of each job."""
    estimated_seconds: float
    is_short: bool = False


@dataclass(frozen=True)
class Outcome:
    """How one attempt at a submission ended."""

    status: RunStatus
    exit_status: int
    document: Document | None = None
    error: str | None = None


@dataclass(frozen=True)
class SubmissionRecord:
    """A row of the `submissions` table."""

    database: Database
    number: int

    @property
    def id(self) -> str:
        return f"{ID_PREFIX}{self.number}"

    @property
    def lock(self) -> RunLock:
        """The lock that the process that works on the submission holds."""
        return RunLock(self.id, self.database.home / "queue" / self.id)

    @property
    def files_folder(self) -> Path:
        """Where the uploaded files are laid out during an attempt."""
        return self.lock.folder.resolve() / "files"

    @property
    def row(self) -> sqlite3.Row:
        return self.database.query("SELECT * FROM submissions WHERE number = ?", [self.number])[0]

    @property
    def request(self) -> Submission:
        return Submission.model_validate_json(self._text("request"))

    @property
    def final_document(self) -> Document | None:
        """The document of its run as of its end, since others may continue that run."""
        document: Document | None = json.loads(self._text("document") or "null")
        return document

    @property
    def work(self) -> RunRecord | CampaignRecord | None:
        """Its run or its campaign, once it has one."""
        row = self.row
        kind = CampaignRecord if row["kind"] == "campaign" else RunRecord
        return kind(self.database, row["run"]) if row["run"] else None

    @property
    def seconds_spent(self) -> float:
        sql = "SELECT total(seen_at - started_at) FROM attempts WHERE submission = ?"
        return float(self.database.query(sql, [self.number])[0][0])

    def update(self, **columns: object) -> None:
        self.database.update("submissions", {"number": self.number}, **columns)

    def begin_attempt(self) -> bool:
        """Mark it as running, and return False if it has been cancelled meanwhile."""
        with self.database.transaction():
            if self.row["status"] != RunStatus.QUEUED:
                return False
            self.update(status=RunStatus.RUNNING, should_yield=False)
            now = time.time()
            self.database.insert("attempts", submission=self.number, started_at=now, seen_at=now)
        return True

    def beat(self) -> None:
        sql = """UPDATE attempts SET seen_at = ?
            WHERE id = (SELECT max(id) FROM attempts WHERE submission = ?)"""
        self.database.query(sql, [time.time(), self.number])

    def requeue(self, **columns: object) -> None:
        """Put a running submission back, unless it has been cancelled."""
        with self.database.transaction():
            row = self.row
            if row["status"] == RunStatus.RUNNING and row["cancelled_by"]:
                self._end(Outcome(RunStatus.INTERRUPTED, CANCELLED_EXIT_STATUS))
            elif row["status"] == RunStatus.RUNNING:
                self.update(status=RunStatus.QUEUED, **columns)

    def wait_for_run(self, run: str) -> None:
        """Go back to the queue as if never started, until somebody else has left this run."""
        if self.row["run"] is None:
            self.database.query("DELETE FROM attempts WHERE submission = ?", [self.number])
        self.requeue(run=run)

    def finish(self, outcome: Outcome) -> None:
        with self.database.transaction():
            self._end(outcome)

    def cancel(self, by: str) -> bool:
        """End a queued submission, or ask a running one to stop. Return False if it has ended."""
        with self.database.transaction():
            status = self.row["status"]
            if status not in (RunStatus.QUEUED, RunStatus.RUNNING):
                return False
            self.update(cancelled_by=by)
            record_action(self.database, by, "cancel", self.id)
            if status == RunStatus.QUEUED:
                self._end(Outcome(RunStatus.INTERRUPTED, CANCELLED_EXIT_STATUS))
        self.lock.log(f"cancelled by {by}")
        return True

    def _end(self, outcome: Outcome) -> None:
        self.update(
            status=outcome.status,
            exit_status=outcome.exit_status,
            error=outcome.error,
            ended_at=time.time(),
            trials=self._trials(),
        )
        if outcome.status != RunStatus.INTERRUPTED:  # The request came too late.
            self.update(cancelled_by=None)
        texts = {"request": None, "document": json.dumps(outcome.document)}
        self.database.update("submission_texts", {"submission": self.number}, **texts)

    def _trials(self) -> int:
        """Count the trials that its runs have gained since it first started."""
        sql = """
            SELECT count(*) FROM trials
            WHERE run IN (SELECT :run UNION SELECT run FROM campaign_jobs WHERE campaign = :run)
            AND measured_at >= (SELECT min(started_at) FROM attempts WHERE submission = :number)
        """
        return int(self.database.query(sql, {"run": self.row["run"], "number": self.number})[0][0])

    def _text(self, column: str) -> str:
        sql = f"SELECT {column} FROM submission_texts WHERE submission = ?"
        return str(self.database.query(sql, [self.number])[0][0] or "")


def earlier_submission(
    database: Database, author: str, key: str | None, digest: str | None = None
) -> SubmissionRecord | None:
    """Return the author's submission with this key, or an unfinished one with this digest."""
    sql = f"""
        SELECT submission FROM idempotency_keys WHERE author = :author AND key = :key
        UNION ALL SELECT number FROM submissions WHERE status IN {UNFINISHED_SQL}
            AND author = :author AND digest = :digest AND cancelled_by IS NULL
    """
    row = database.one(sql, {"author": author, "key": key, "digest": digest})
    return SubmissionRecord(database, row[0]) if row else None


def add_submission(
    database: Database, request: Submission, author: str, needs: Needs
) -> SubmissionRecord:
    """Queue a request, unless it is there already. The caller has begun a transaction."""
    record = earlier_submission(database, author, request.key, request.digest)
    if record is None:
        database.insert(
            "submissions",
            **{**vars(needs), "pools": json.dumps(needs.pools)},
            author=author,
            priority=request.priority,
            digest=request.digest,
            status=RunStatus.QUEUED,
            submitted_at=time.time(),
        )
        record = SubmissionRecord(database, database.query("SELECT last_insert_rowid()")[0][0])
        text = request.model_dump_json()
        database.insert("submission_texts", submission=record.number, request=text)
        sql = "INSERT OR REPLACE INTO uploads SELECT value, ? FROM json_each(?)"
        hashes = [file.sha256 for file in request.files.values()]
        database.query(sql, [time.time(), json.dumps(hashes)])
        detail = f"the {needs.kind} {needs.name}, with priority {request.priority}"
        record_action(database, author, "submit", record.id, detail)
        record.lock.folder.mkdir(parents=True, exist_ok=True)
        record.lock.log(f"submitted by {author}")
    if request.key:
        database.insert_if_absent(
            "idempotency_keys", author=author, key=request.key, submission=record.number
        )
    return record


def unfinished_submissions(database: Database) -> list[sqlite3.Row]:
    """Return the queued and running rows, with the times of their attempts."""
    return database.query(f"""
        SELECT submissions.*, min(started_at) AS started_at, max(started_at) AS resumed_at,
            total(seen_at - started_at) AS seconds_spent
        FROM submissions LEFT JOIN attempts ON submission = number
        WHERE status IN {UNFINISHED_SQL} GROUP BY number
    """)


def recent_use(database: Database, seconds: float, *, only_short: bool = False) -> dict[str, float]:
    """Return for how long each author's submissions have run in the last `seconds`."""
    sql = """
        SELECT author, total(seen_at - max(started_at, :since))
        FROM attempts JOIN submissions ON number = submission
        WHERE seen_at > :since AND (is_short OR NOT :only_short) GROUP BY author
    """
    rows = database.query(sql, {"since": time.time() - seconds, "only_short": only_short})
    return dict(map(tuple, rows))
