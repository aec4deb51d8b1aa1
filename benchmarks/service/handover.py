"""For how long a device does nothing between two real jobs of the queue."""

import itertools
import statistics
from pathlib import Path

from tests.support.command import write_inventory, write_job
from tests.support.runs import stored
from tests.support.service import running_service

_JOBS = 6
# From the first stage with a device that has run a kernel, until the run lets go of it.
_ON_THE_DEVICE = """
    SELECT stages.started_at, seen_at FROM watches JOIN stages ON watch = watches.id
    WHERE stage = 'baseline' ORDER BY 1
"""


def measure_handover(folder: Path) -> dict[str, object]:
    write_inventory(folder, {"name": "here", "key": "local", "transport": "local", "threads": 1})
    with running_service(folder) as service, service.client("ann") as client:
        jobs = [
            client.submit(
                write_job(folder, f"tiny{n}", trials=0, model={"builtin": "tiny", "seed": n})
            )
            for n in range(_JOBS)
        ]
        client.wait(jobs[-1]["submission"]["id"])
    spans = stored(service.home, _ON_THE_DEVICE)
    gaps = [after[0] - before[1] for before, after in itertools.pairwise(spans)]
    return {"median_seconds": round(statistics.median(gaps), 1), "worst": round(max(gaps), 1)}
