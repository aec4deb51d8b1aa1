"""Works out what a campaign or a job would do, without touching a device."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import InvalidValue
from orchestrator.models.sample_folders import find_sample_files
from orchestrator.runs.allocation import Allocation
from orchestrator.runs.scheduler.executor import concurrency_for, hardware_of
from orchestrator.runs.scheduler.time_budget import Requirements, forecast
from orchestrator.runs.session.plan import digest
from orchestrator.spec.campaign.campaign import Campaign, Member
from orchestrator.spec.inventory.devices import LocalDevice
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.job import Job
from orchestrator.store.campaigns import CampaignRecord
from orchestrator.store.documents import timestamp
from orchestrator.store.results import Document

# Without an end, any span gives the order in which the jobs start.
_ANY_SPAN = 86400


def requirements_of(member: Member, inventory: Inventory, emulate: bool) -> Requirements:
    pools = member.job.pools
    devices = [device for pool in pools for device in inventory.pool(pool.key)]
    hardware = hardware_of([LocalDevice(name="qemu", key="qemu")] if emulate else devices)
    return Requirements(hardware, member.priority, Requirements.overhead * len(pools))


def job_digests(campaign: Campaign, emulate: bool) -> dict[str, str]:
    """Return a digest for each job, by name, that changes when a finished job must run again."""

    def job_digest(job: Job) -> str:
        stamp = None
        with suppress(OSError):  # The job itself reports a model that has gone.
            path = job.model.python.path if job.model.python else job.model.path
            stamp = path.stat().st_mtime_ns if isinstance(path, Path) else None
        return digest([job.model_dump(mode="json"), stamp, emulate, *_sample_stamps(job)])

    return {member.job.name: job_digest(member.job) for member in campaign.members}


def _sample_stamps(job: Job) -> list[int]:
    with suppress(OSError, InvalidValue):  # The job itself reports samples that have gone.
        files = find_sample_files(job.model.samples) if job.model.samples else []
        return [path.stat().st_mtime_ns for path in files]
    return []


def plan_campaign(
    campaign: Campaign, inventory: Inventory, emulate: bool, resumed: CampaignRecord | None
) -> Document:
    finished = resumed.finished_jobs(job_digests(campaign, emulate)) if resumed else set()
    members = [member for member in campaign.members if member.job.name not in finished]
    now = time.time()
    ends_at = campaign.ends_at(now, resumed.row["seconds_spent"] if resumed else 0)
    plan = _plan(members, inventory, emulate, now, ends_at)
    return {
        "name": campaign.name,
        "resumes": resumed.id if resumed else None,
        "finished": sorted(finished),
        **plan,
    }


def plan_job(job: Job, inventory: Inventory, emulate: bool) -> Document:
    """Return the dry run of one job, whose pools are scheduled like a campaign's jobs."""
    members = [Member(job.model_copy(update={"pools": (pool,)}), 1, ()) for pool in job.pools]
    plan = _plan(members, inventory, emulate, time.time(), None)
    return {"name": job.name, "resumes": None, "finished": [], **plan}


def _plan(
    members: Sequence[Member],
    inventory: Inventory,
    emulate: bool,
    now: float,
    ends_at: float | None,
) -> Document:
    requirements, total = (
        [requirements_of(member, inventory, emulate) for member in members],
        Allocation(),
    )
    concurrency = concurrency_for(requirements, total)
    slots = forecast(requirements, concurrency, now, ends_at or now + _ANY_SPAN)
    steps = []
    for slot in slots:
        member, finish_by = members[slot.number], slot.finish_by or now
        tuning, seconds = member.job.tuning, max(0, finish_by - slot.starts_at)
        beside = [
            position
            for position, other in enumerate(slots, 1)
            if other is not slot
            and min(finish_by, other.finish_by or now) > max(slot.starts_at, other.starts_at) + 1
        ]
        steps.append(
            {
                "job": member.job.name,
                "pools": [pool.key for pool in member.job.pools],
                "tuner": tuning.tuner,
                "priority": member.priority,
                "trials": tuning.trials if ends_at else tuning.trial_budget,
                "tuning_seconds": tuning.time,
                "starts_at": timestamp(slot.starts_at) if ends_at else None,
                "share_seconds": round(seconds) if ends_at else None,
                "is_tight": bool(ends_at) and seconds < requirements[slot.number].overhead,
                "beside": beside,
            }
        )
    return {
        "dry_run": True,
        "ends_at": timestamp(ends_at) if ends_at else None,
        "at_once": concurrency,
        "cores_each": total.cores // concurrency,
        "plan": steps,
    }
