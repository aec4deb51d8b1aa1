"""Estimates how long a submission will run, from its budget and from the pools' recent pace."""

import statistics
import time

from orchestrator.spec.campaign.campaign import Campaign
from orchestrator.spec.job.job import Job
from orchestrator.store.database import Database

START_AND_FINISH = 60
"""The seconds that a run takes besides tuning, where nothing better is known."""

_SECONDS_A_TRIAL = 1
_RECENT_RUNS = 20


def of_work(database: Database, work: Job | Campaign) -> float:
    if isinstance(work, Job):
        return _of_job(database, work)
    if ends_at := work.ends_at(now := time.time()):
        return ends_at - now
    return sum(_of_job(database, member.job) for member in work.members)


def _of_job(database: Database, job: Job) -> float:
    tuning, seconds = job.tuning, []
    for pool in job.pools:
        a_trial, besides = _pace(database, pool.key)
        by_trials = None if tuning.trial_budget is None else tuning.trial_budget * a_trial
        seconds.append(besides + min(each for each in (by_trials, tuning.time) if each is not None))
    return max(seconds)


def _pace(database: Database, key: str) -> tuple[float, float]:
    """Return a pool's recent seconds for a trial, and for all of a run but its tuning."""
    sql = """
        SELECT tuning_seconds, (
            SELECT total(trials) FROM task_tallies AS tally
            WHERE tally.run = parts.run AND tally.position = parts.position
        ) AS trials, (
            SELECT total(seen_at - started_at) FROM watches
            WHERE watches.run = parts.run AND watches.position = parts.position
        ) AS whole, (
            SELECT count(*) FROM watches
            WHERE watches.run = parts.run AND watches.position = parts.position
        ) AS starts
        FROM parts WHERE key = ? AND status = 'succeeded' ORDER BY rowid DESC LIMIT ?
    """
    rows = database.query(sql, [key, _RECENT_RUNS])
    paces = [row["tuning_seconds"] / row["trials"] for row in rows if row["trials"]]
    besides = [
        (row["whole"] - row["tuning_seconds"]) / row["starts"] for row in rows if row["starts"]
    ]
    return (
        statistics.median(paces or [_SECONDS_A_TRIAL]),
        max(0, statistics.median(besides or [START_AND_FINISH])),
    )
