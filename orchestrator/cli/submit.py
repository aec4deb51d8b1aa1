"""`orchestrate submit`: hand a job to the service."""

import sys
from typing import Annotated

import typer

from orchestrator.cli.options import (
    DimensionsOption,
    FreshOption,
    JsonOption,
    PoolsOption,
    ServerOption,
    ShapesOption,
    TimeOption,
    TrialsOption,
    TunerOption,
)
from orchestrator.cli.output import ignoring_broken_pipe, print_json, say


def submit(
    file: Annotated[
        str, typer.Argument(metavar="JOB", help="A job, a campaign or a model's file.")
    ],
    server: ServerOption = None,
    on: PoolsOption = None,
    dimensions: DimensionsOption = None,
    shapes: ShapesOption = None,
    trials: TrialsOption = None,
    time: TimeOption = None,
    tuner: TunerOption = None,
    fresh: FreshOption = False,
    priority: Annotated[
        int, typer.Option(min=-100, max=100, metavar="N", help="Higher ones start first.")
    ] = 0,
    wait: Annotated[
        bool, typer.Option("--wait", help="Follow it, and exit with the status of its run.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Hand a job to the service's queue, with its model and samples. Prints the job's id."""
    from orchestrator.cli import remote
    from orchestrator.cli.views.queue import job_line

    sys.stdout = ignoring_broken_pipe(sys.stdout)
    with remote.connect(server) as client:
        document = client.submit(
            file,
            on=on or (),
            dimensions=dimensions or (),
            shapes=shapes or (),
            trials=trials,
            time=time,
            tuner=tuner,
            fresh=fresh,
            priority=priority,
        )
        job = document["submission"]["id"]
        where = f"{job} --server {client.url}"
        hints = f"Follow it: orchestrate watch {where}\n  Stop it:   orchestrate cancel {where}"
        if not wait:
            if as_json:
                print_json(document)
            else:
                print(job, flush=True)
            say(f"{job_line(document['submission'])}\n  {hints}")
            return
        say(f"submitted as {job}: {client.url}/queue/{job}")
        try:
            document = remote.follow(client, job)
        except KeyboardInterrupt:
            raise remote.interrupted(f"The job goes on.\n  {hints}") from None
        remote.show_job(client, document, as_json)
    raise typer.Exit(document["submission"]["exit_status"])
