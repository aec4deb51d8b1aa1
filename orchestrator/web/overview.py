"""Collects the top of the farm's page: what is running, recent results, and problems."""

import time
from dataclasses import dataclass

from orchestrator.store.database import Database
from orchestrator.store.queue.lookup import runs_to_be_resumed
from orchestrator.store.status import UNFINISHED, RunStatus
from orchestrator.store.summaries.campaigns import CampaignSummary, campaign_summaries
from orchestrator.store.summaries.history import DeviceFaults, faults_since
from orchestrator.store.summaries.runs import PoolRunSummary, pool_run_summaries
from orchestrator.store.summaries.unstarted import UnstartedJob, unstarted_jobs


@dataclass(frozen=True)
class Overview:
    campaigns: list[CampaignSummary]
    running: list[PoolRunSummary]
    results: list[PoolRunSummary]
    problems: list[PoolRunSummary]
    """The pool runs that failed, were interrupted or regressed."""
    unstarted: list[UnstartedJob]
    """The jobs that failed before any of their pools began."""
    cancelled: list[PoolRunSummary]
    """One pool of each run that somebody cancelled, which is not a problem."""
    faults: list[DeviceFaults]


def _most_telling_first(pool_run: PoolRunSummary) -> tuple[bool, bool, float]:
    """Put real results before emulated ones, and losses to a baseline where they are seen."""
    if pool_run.baseline_speedup:
        return pool_run.emulated, False, pool_run.baseline_speedup
    return pool_run.emulated, True, -(pool_run.speedup or 1)


def overview_of(database: Database, hours: float) -> Overview:
    since = time.time() - 3600 * hours
    pool_runs = pool_run_summaries(database, since)
    campaigns = campaign_summaries(database, since=since)
    results = [pool_run for pool_run in pool_runs if (pool_run.measured_at or 0) >= since]
    failed = [pool_run for pool_run in pool_runs if pool_run.status == RunStatus.FAILED]
    interrupted = [pool_run for pool_run in pool_runs if pool_run.status == RunStatus.INTERRUPTED]
    queued = runs_to_be_resumed(database)
    return Overview(
        campaigns=[each for each in campaigns if each.status in UNFINISHED],
        running=[pool_run for pool_run in pool_runs if pool_run.status in UNFINISHED],
        results=sorted(results, key=_most_telling_first),
        problems=[
            *failed,
            *(pool_run for pool_run in results if pool_run.slower_by and not pool_run.emulated),
            *(
                pool_run
                for pool_run in interrupted
                if not (pool_run.cancelled or pool_run.run in queued)
            ),
        ],
        unstarted=[
            job for job in unstarted_jobs(database, since) if job.status == RunStatus.FAILED
        ],
        cancelled=list({each.run: each for each in interrupted if each.cancelled}.values()),
        faults=faults_since(database, since),
    )
