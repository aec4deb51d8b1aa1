"""`orchestrate` with a worker that sleeps in place of running a job, and keeps a ledger.

The service, its store, the dispatcher and the worker's supervision are the real ones. A job's
`--trials` are tenths of a second, and a resumed job does only those that are left.
"""

import json
import os
import sys
import time
from collections import defaultdict


def ledger_in(home):
    """Gives each job's events in order: `start`, each `trial`, `end` and `stop`."""
    events = defaultdict(list)
    for path in home.glob("queue/job-*/ledger"):
        events[path.parent.name] = list(map(json.loads, path.read_text().splitlines()))
    return events


def _perform(attempt):
    from orchestrator.store.queue.submissions import Outcome
    from orchestrator.store.status import RunStatus

    path, work = attempt.record.lock.folder / "ledger", attempt.record.request.work

    def note(event):
        with path.open("a") as ledger:
            ledger.write(json.dumps({"event": event, "at": time.time(), "pid": os.getpid()}) + "\n")

    note("start")
    if attempt.record.row["name"] == "crash":
        os.kill(os.getpid(), 9)
    if attempt.record.row["name"] == "no-device":
        return Outcome(RunStatus.FAILED, 3, error="no device could be used")
    for _ in range(path.read_text().count("trial"), work.trials):
        if attempt.context.interrupt.wait(0.1):
            note("stop")
            attempt.context.stop_if_asked()
        note("trial")
    note("end")
    return Outcome(RunStatus.SUCCEEDED, 0)


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        from orchestrator.runs.queue import worker

        worker.main(_perform)
    else:
        from orchestrator.cli.main import main
        from orchestrator.runs.queue import dispatcher

        dispatcher.WORKER = [sys.executable, "-m", "tests.support.synthetic_jobs"]
        main()
