"""Shows the service's queue, its tokens and its audit log."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rich.table import Table

from orchestrator.cli.views import words
from orchestrator.spec.reader.durations import format_duration
from orchestrator.store.queue.summary import SubmissionSummary
from orchestrator.store.results import Document


def jobs_table(jobs: Sequence[Document]) -> Table:
    table = words.table("job", "name", "user", "pools", "status", ">place", ">expected start")
    for job in (SubmissionSummary(**each) for each in jobs):
        table.add_row(
            job.id,
            job.name,
            job.author,
            ", ".join(job.pools),
            words.state(job.shown_status),
            str(job.position or ""),
            words.local_time(job.expected_start_at) if job.expected_start_at else "",
        )
    return table


def job_line(document: Document) -> str:
    """Return where a submission stands, in one sentence."""
    job = SubmissionSummary(**document)
    line = f"{job.id} ({job.name}, of {job.author}) "
    if job.position and job.expected_start_at:
        seconds = (
            datetime.fromisoformat(job.expected_start_at) - datetime.now(UTC)
        ).total_seconds()
        minutes = format_duration(60 * round(seconds / 60))
        when = "within a minute" if seconds < 60 else f"in about {minutes}"
        place = "next" if job.position == 1 else f"number {job.position}"
        return (
            f"{line}is queued: {place} for {', '.join(job.pools) or 'a worker'}, to start {when}."
        )
    if job.shown_status == "cancelled":
        return f"{line}was cancelled by {job.cancelled_by}."
    if job.ended_at is None:
        return f"{line}is {job.status}."
    trials = f", after {job.trials:,} new trials" if job.run else ""
    return f"{line}ended as {job.status}{trials}."


def tokens_table(tokens: Sequence[Document]) -> Table:
    table = words.table("name", "role", ">created", ">revoked")
    for each in tokens:
        revoked = words.local_time(each["revoked_at"]) if each["revoked_at"] else ""
        table.add_row(each["name"], each["role"], words.local_time(each["created_at"]), revoked)
    return table


def actions_table(actions: Sequence[Document]) -> Table:
    table = words.table(">when", "who", "action", "subject", "detail")
    for each in reversed(actions):
        texts = (each[field] for field in ("author", "action", "subject", "detail"))
        table.add_row(words.local_time(each["at"]), *texts)
    return table
