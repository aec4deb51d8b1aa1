"""Ten users' jobs on four devices, judged by the ledgers that the jobs themselves keep."""

import itertools
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from tests.support.command import write_inventory, write_job
from tests.support.service import SYNTHETIC, running_service
from tests.support.synthetic_jobs import ledger_in

_USERS = [f"user{n}" for n in range(10)]
_POOLS = "abcd"

Span = tuple[float, float]


def run_queue(folder: Path, count: int, mean_seconds: float, kills: int) -> dict[str, object]:
    rng = random.Random(0)
    write_inventory(
        folder, *({"name": k, "key": k, "slot": k, "transport": "local"} for k in _POOLS)
    )
    tenths = {f"job{n}": round(10 * mean_seconds * rng.uniform(0.5, 1.5)) for n in range(count)}
    files = [write_job(folder, name, devices=rng.choice(_POOLS)) for name in tenths]
    priorities = [rng.choice([0, 0, 0, 1]) for _ in files]
    with running_service(folder, "--max-running=4", command=SYNTHETIC) as service:
        clients = [service.client(user) for user in _USERS]

        def submit_all(user: int) -> None:
            for n in range(user, count, len(_USERS)):
                clients[user].submit(files[n], trials=tenths[files[n].stem], priority=priorities[n])
                time.sleep(mean_seconds / 2)  # So that kills meet submissions too.

        def jobs() -> list[dict[str, Any]]:
            return list(service.ask("viewer", "/api/jobs?ended=1000").json["jobs"])

        with ThreadPoolExecutor(len(_USERS)) as threads:
            submitting = threads.map(submit_all, range(len(_USERS)))
            for kill in range(kills):
                time.sleep(rng.uniform(0.5, 1.2) * count * mean_seconds / len(_POOLS) / kills)
                if kill % 4 == 3:
                    service.cut_the_power()
                else:
                    service.kill()
                service.start()
            list(submitting)
        while not all(job["ended_at"] for job in jobs()):
            time.sleep(2)
        ended = jobs()
    ledger = ledger_in(service.home)
    events = {job["name"]: [each["event"] for each in ledger[job["id"]]] for job in ended}
    succeeded = {job["name"] for job in ended if job["status"] == "succeeded"}
    return {
        "synthetic": True,
        "kills": kills,
        "jobs": len(ended),
        "resumed": sum(each.count("start") > 1 for each in events.values()),
        "lost": sum(n not in succeeded or events[n].count("trial") < tenths[n] for n in tenths),
        "queued_twice": len(ended) - len(events),
        "run_twice": sum(
            e.count("trial") > tenths[n] or e.count("end") > 1 for n, e in events.items()
        ),
        **_use_of_devices(ended, ledger),
    }


def _use_of_devices(jobs: Sequence[Mapping[str, Any]], ledger: Any) -> dict[str, object]:
    """A device is idle unless a job's own code is at work, so a process's start counts as idle."""
    idle = wanted = 0.0
    overlaps = 0
    for pool in _POOLS:
        own = [job for job in jobs if job["pools"] == [pool]]
        busy = sorted(span for job in own for span in _attempts(ledger[job["id"]]))
        overlaps += sum(before[1] > after[0] for before, after in itertools.pairwise(busy))
        demand = _length(
            (datetime.fromisoformat(job["submitted_at"]).timestamp(), ledger[job["id"]][-1]["at"])
            for job in own
        )
        wanted, idle = wanted + demand, idle + demand - _length(busy)
    return {"two_jobs_on_a_device": overlaps, "idle_percent": round(100 * idle / wanted, 1)}


def _attempts(events: Sequence[Mapping[str, Any]]) -> list[Span]:
    by_process = itertools.groupby(events, key=lambda each: each["pid"])
    times = [[each["at"] for each in group] for _, group in by_process]
    return [(each[0], each[-1]) for each in times]


def _length(spans: Iterable[Span]) -> float:
    """Return the length of the spans' union."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total, reached = total + max(0, end - max(start, reached)), max(reached, end)
    return total
