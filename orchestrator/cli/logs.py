"""`orchestrate logs`: print the log of a run or a campaign."""

import shutil
import sys
import time
from typing import Annotated

import typer

from orchestrator.cli.options import IdArgument, ServerOption

_POLL_SECONDS = 0.2


def logs(
    wanted: IdArgument,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until it ends.")
    ] = False,
    server: ServerOption = None,
) -> None:
    """Print the log of a run or a campaign."""
    if server:
        from orchestrator.cli.remote import connect

        with connect(server) as client:
            for text in client.logs(wanted, follow=follow):
                sys.stdout.buffer.write(text.encode())
                sys.stdout.buffer.flush()
        return

    from orchestrator.store.campaigns import find_run_or_campaign
    from orchestrator.store.database import Database

    with Database() as database:
        lock = find_run_or_campaign(database, wanted, prefer_running=follow).lock
    position = 0
    while True:
        # The lock is checked before reading, so that the last lines are not missed.
        will_grow = follow and lock.is_held
        if lock.log_path.exists():
            with lock.log_path.open("rb") as log:
                log.seek(position)
                shutil.copyfileobj(log, sys.stdout.buffer)
                position = log.tell()
            sys.stdout.buffer.flush()
        if not will_grow:
            return
        time.sleep(_POLL_SECONDS)
