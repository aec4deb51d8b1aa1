"""Finds what a user of the service means by an id or a name."""

import re
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.errors import InputError, RunError, quoted
from orchestrator.store.campaigns import CampaignRecord, find_run_or_campaign
from orchestrator.store.database import Database
from orchestrator.store.queue.submissions import ID_PREFIX, SubmissionRecord
from orchestrator.store.run_lock import RunLock
from orchestrator.store.runs import RunRecord
from orchestrator.store.status import UNFINISHED_SQL, RunStatus
from orchestrator.store.usable_results import find_run_to_use


@dataclass(frozen=True)
class Found:
    """A submission with its run or campaign, or only one of the two."""

    submission: SubmissionRecord | None
    work: RunRecord | CampaignRecord | None

    @property
    def lock(self) -> RunLock:
        record = self.submission or self.work
        assert record
        return record.lock

    def started_work(self) -> RunRecord | CampaignRecord:
        if self.work is None:
            assert self.submission
            row = self.submission.row
            cause = f"{self.submission.id} has no run: it is a {row['kind']}, and {row['status']}"
            raise RunError(cause, row["error"] or "")
        return self.work


def find_job(
    database: Database, wanted: str, user: str, *, prefer_unfinished: bool = False
) -> Found:
    """Find a submission, a run or a campaign. A name means the user's own before anybody else's.

    An id is never taken for a name. A run's id leads to a submission only while that is
    unfinished, since a run may have many.
    """
    match = re.fullmatch(f"{ID_PREFIX}([0-9]{{1,15}})", wanted)
    sql = f"""
        SELECT number FROM submissions
        WHERE number = :number OR (run = :it AND status IN {UNFINISHED_SQL})
            OR (name = :it AND kind IN ('job', 'campaign') AND :number IS NULL
                AND :it NOT IN (SELECT id FROM runs UNION ALL SELECT id FROM campaigns))
        ORDER BY number IS :number DESC, :prefer AND status IN {UNFINISHED_SQL} DESC,
            author = :user DESC, run IS :it AND status = 'running' DESC, number DESC LIMIT 1
    """
    given = {"number": match and int(match[1]), "it": wanted, "user": user}
    if row := database.one(sql, {**given, "prefer": prefer_unfinished}):
        submission = SubmissionRecord(database, row["number"])
        return Found(submission, submission.work)
    with suppress(InputError):
        work = find_run_or_campaign(database, wanted, prefer_running=prefer_unfinished)
        if work.id == wanted or not match:
            return Found(None, work)
    remedy = "`orchestrate status --server URL` lists them."
    raise InputError(f"the service has no job or run {quoted(wanted)}", remedy)


def find_run_with_modules(database: Database, wanted: str, user: str) -> tuple[RunRecord, str]:
    """Return the run whose modules the user means, and its job's name."""
    found = find_job(database, wanted, user)
    work = found.started_work()
    if isinstance(work, CampaignRecord):
        runs = ", ".join(job["run"] for job in work.jobs.values() if job["run"])
        raise InputError(f"{quoted(wanted)} is a campaign", f"Name one of its runs: {runs}.")
    if not found.submission or wanted == work.id:
        return find_run_to_use(database, wanted), work.row["name"]
    row = found.submission.row
    if row["status"] not in (RunStatus.SUCCEEDED, RunStatus.PARTIAL):
        remedy = f"Its run {work.id} may have a module from another job: name that to use it."
        raise RunError(f"{found.submission.id} has no module: it is {row['status']}", remedy)
    return work, row["name"]


def owner_of(work: RunRecord | CampaignRecord) -> str | None:
    """Return the author of the running submission that a run or a campaign is part of."""
    sql = """SELECT author FROM submissions WHERE status = 'running'
        AND run IN (
            SELECT :it UNION
            SELECT campaign FROM campaign_jobs WHERE run = :it AND campaign_jobs.status = 'running'
        )"""
    row = work.database.one(sql, {"it": work.id})
    return row["author"] if row else None


def runs_to_be_resumed(database: Database) -> set[str]:
    """Return the runs that the queue has only put aside, as for a short job or a restart."""
    unfinished = f"SELECT run FROM submissions WHERE status IN {UNFINISHED_SQL}"
    sql = f"{unfinished} UNION SELECT run FROM campaign_jobs WHERE campaign IN ({unfinished})"
    return {row[0] for row in database.query(sql)}
