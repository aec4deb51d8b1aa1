"""The most that the service accepts, and the checks of a budget against that."""

from dataclasses import dataclass

from orchestrator.errors import InputError, Keys, UnavailableError
from orchestrator.runs.queue.rules import jobs_of
from orchestrator.spec.campaign.campaign import Campaign
from orchestrator.spec.job.job import Job
from orchestrator.spec.reader.durations import format_duration


class QueueFull(UnavailableError):
    """The queue, or the user's share of it, has no room."""


@dataclass(frozen=True)
class Limits:
    upload_bytes: int
    """Of all of one submission's files."""
    queue: int
    queue_per_user: int
    trials: int
    """Of one job on one pool."""
    seconds: float
    """For which one submission may run."""
    running: int
    """How many tuning jobs may run at once. As many short ones may run beside them."""

    def check_upload(self, size: int) -> None:
        if size > self.upload_bytes:
            cause = f"the upload has {size:,} bytes, and the limit is {self.upload_bytes:,}"
            raise InputError(cause, "Send fewer samples, or ask for a higher --max-upload.")

    def check_room(self, waiting: int, waiting_of_user: int) -> None:
        remedy = "Submit it when some have ended."
        if waiting >= self.queue:
            raise QueueFull(f"the queue is full: its limit is {self.queue:,} jobs", remedy)
        if waiting_of_user >= self.queue_per_user:
            cause = f"you have {waiting_of_user:,} jobs in the queue, which is one user's limit"
            raise QueueFull(cause, remedy)

    def check_budget(self, work: Job | Campaign, now: float) -> None:
        for job in jobs_of(work):
            if (trials := job.tuning.trial_budget or 0) > self.trials:
                cause = f"the budget is {trials:,} trials, and the limit is {self.trials:,}"
                raise job.error_at(("tuning", "trials"), cause, "Ask for fewer.")
        at: Keys
        if isinstance(work, Job):
            seconds, refuse, at = work.tuning.time or 0, work.error_at, ("tuning", "time")
        elif ends_at := work.ends_at(now):
            seconds, refuse = ends_at - now, work.source.error_at
            at = ("time",) if work.time else ("until",)
        else:
            seconds = sum(job.tuning.time or 0 for job in jobs_of(work))
            refuse, at = work.source.error_at, ()
        if too_long := self.why_too_long(seconds):
            raise refuse(at, too_long, "Ask for less time.")

    def why_too_long(self, seconds: float) -> str | None:
        if seconds <= self.seconds:
            return None
        asked, most = format_duration(round(seconds)), format_duration(self.seconds)
        return f"the budget is {asked}, and the limit is {most}"
