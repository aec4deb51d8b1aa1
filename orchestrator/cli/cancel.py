"""`orchestrate cancel`: stop a run or a campaign, as Ctrl-C would."""

import time

from orchestrator.cli.options import IdArgument, JsonOption, ServerOption
from orchestrator.cli.output import print_json, say
from orchestrator.errors import RunError

_TIME_TO_STOP = 120
_POLL_SECONDS = 0.1


def cancel(wanted: IdArgument, server: ServerOption = None, as_json: JsonOption = False) -> None:
    """Stop a run or a campaign. Its trials are kept, and `run` resumes it."""
    if server:
        _cancel_on(server, wanted, as_json)
        return

    from orchestrator.farm.leases.queue import this_user
    from orchestrator.store.campaign_documents import document_of
    from orchestrator.store.campaigns import find_run_or_campaign
    from orchestrator.store.database import Database

    with Database() as database:
        record = find_run_or_campaign(database, wanted, prefer_running=True)
        lock, deadline = record.lock, time.monotonic() + _TIME_TO_STOP
        if was_running := lock.is_held:
            lock.cancel(this_user())
            say(f"Waiting for {record.id} to stop.")
        while lock.is_held:
            if time.monotonic() > deadline:
                raise RunError(
                    f"{record.id} has not stopped within {_TIME_TO_STOP} s",
                    f"The request stands. `orchestrate logs {record.id}` shows what it is doing.",
                )
            time.sleep(_POLL_SECONDS)
        document = document_of(record)
    if as_json:
        print_json(document.as_json())
    else:
        what = "has stopped" if was_running else "was not running"
        print(f"{record.id} {what}; its status is {document.status}.")


def _cancel_on(server: str, wanted: str, as_json: bool) -> None:
    from orchestrator.cli.remote import connect
    from orchestrator.cli.views.queue import job_line

    with connect(server) as client:
        document = client.cancel(wanted)
    if as_json:
        print_json(document)
    elif "submission" in document:
        print(job_line(document["submission"]))
    else:
        print(f"{wanted} is not running; its status is {document['status']}.")
