"""Resumes or starts a campaign, and runs each of its unfinished jobs."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from orchestrator.runs.allocation import Allocation
from orchestrator.runs.campaign.dry_run import job_digests, requirements_of
from orchestrator.runs.campaign.job import CampaignJob, JobEnd
from orchestrator.runs.campaign.notify import Notifier
from orchestrator.runs.campaign.summary import summary_text
from orchestrator.runs.context import RunContext
from orchestrator.runs.heartbeat import periodic_write
from orchestrator.runs.job.run import JobRun, Sharing, exit_status_of, overall_status
from orchestrator.runs.scheduler.executor import ScheduledJob, run_concurrently
from orchestrator.spec.campaign.campaign import Campaign, Member
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.store.campaign_documents import campaign_document
from orchestrator.store.campaigns import CampaignRecord, resume_or_create
from orchestrator.store.database import Database, StoreError
from orchestrator.store.status import RunStatus

_CLOCK_SECONDS = 5


@dataclass(frozen=True)
class CampaignOutcome:
    campaign_record: CampaignRecord
    exit_status: int


@dataclass(frozen=True)
class CampaignRun:
    campaign: Campaign
    inventory: Inventory
    database: Database
    fresh: bool = False
    emulate: bool = False
    sharing: Sharing = field(default_factory=Sharing)

    def run(self, context: RunContext) -> CampaignOutcome:
        campaign = self.campaign
        record = resume_or_create(
            self.database, campaign.name, campaign.source.path, fresh=self.fresh
        )
        with record.lock.held():
            is_resumed = bool(record.jobs)
            ends_at = campaign.ends_at(time.time(), record.row["seconds_spent"])
            record.begin(job_digests(campaign, self.emulate), ends_at)
            context = context.within(record.lock)
            notifier = Notifier(campaign, context.say, context.timeouts)
            context = replace(context, on_quarantine=partial(notifier.quarantined, record.id))
            until = time.strftime(", until %a %H:%M", time.localtime(ends_at)) if ends_at else ""
            context.say(f"campaign {record.id}{' resumed' if is_resumed else ''}{until}")
            with _counting_time(record):
                ends = self._run_jobs(record, context, ends_at)
            status, exit_status = _campaign_status(ends, context.should_stop)
            with suppress(StoreError):
                record.update(status=status)
            context.say(f"campaign {record.id} {status}")
            if status != RunStatus.INTERRUPTED:
                document = campaign_document(record)
                notifier.finished(summary_text(document), document.as_json())
                notifier.wait()
        return CampaignOutcome(record, exit_status)

    def _run_jobs(
        self, record: CampaignRecord, context: RunContext, ends_at: float | None
    ) -> list[JobEnd]:
        stored, members = record.jobs, self.campaign.members
        to_do = [each for each in members if stored[each.job.name]["status"] != RunStatus.SUCCEEDED]
        jobs = [
            self._scheduled_job(each, record, context, has_begun=bool(stored[each.job.name]["run"]))
            for each in to_do
        ]
        ends = run_concurrently(jobs, Allocation(finish_by=ends_at, give_up_at=ends_at))
        return ends + [JobEnd(RunStatus.SUCCEEDED)] * (len(members) - len(to_do))

    def _scheduled_job(
        self,
        member: Member,
        record: CampaignRecord,
        context: RunContext,
        *,
        has_begun: bool,
    ) -> ScheduledJob[JobEnd]:
        fresh = bool(record.row["fresh"]) and not has_begun
        run = JobRun(member.job, self.inventory, self.database, fresh, self.emulate, self.sharing)
        job = CampaignJob(run, record, context.labelled(member.job.name))
        requirements = requirements_of(member, self.inventory, self.emulate)
        return ScheduledJob(
            job.attempt,
            requirements,
            rerun_overhead=lambda end: end.overhead,
            rescue=job.rescue,
            was_preempted=lambda end: end.was_preempted,
        )


def _campaign_status(ends: Sequence[JobEnd], was_stopped: bool) -> tuple[RunStatus, int]:
    """Return the campaign's status and exit status."""
    unsuccessful = [end.status for end in ends if end.status != RunStatus.SUCCEEDED]
    if not was_stopped:
        # A run that was cancelled on its own leaves the campaign short, but finished.
        unsuccessful = [
            RunStatus.PARTIAL if each == RunStatus.INTERRUPTED else each for each in unsuccessful
        ]
    status = overall_status(unsuccessful, len(ends))
    return status, exit_status_of(status, (end.exit_status for end in ends))


def _counting_time(record: CampaignRecord) -> AbstractContextManager[None]:
    """Return a context that stores the time spent as it passes, in case this process is killed."""
    started = time.monotonic() - record.row["seconds_spent"]

    def count(_is_last: bool) -> None:
        record.update(seconds_spent=time.monotonic() - started, seen_at=time.time())

    return periodic_write("campaign clock", _CLOCK_SECONDS, count)
