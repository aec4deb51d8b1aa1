"""`orchestrate run`: the main job."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import DevicesOption, JsonOption


def run(
    file: Annotated[Path, typer.Argument(metavar="JOB", help="A job or a campaign.")],
    devices: DevicesOption = None,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="Trials for each pool, across resumes.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="T", help="The longest time to tune for, such as 8h.")
    ] = None,
    tuner: Annotated[
        str | None, typer.Option(metavar="NAME", help="meta_schedule or auto_scheduler.")
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start over, without any stored record.")
    ] = False,
    emulate: Annotated[
        bool, typer.Option("--emulate", help="Run ARM pools on qemu-aarch64, on this machine.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Tune a model, then verify and time it on the devices. Resumes by itself."""
    from orchestrator.spec.inventory import load_inventory
    from orchestrator.spec.job import load_job

    inventory = load_inventory(devices)
    job = load_job(file, inventory).with_overrides(trials=trials, time=time, tuner=tuner)

    from orchestrator.cli.foreground import in_foreground
    from orchestrator.cli.output import console, print_json, say
    from orchestrator.cli.views.result import run_view
    from orchestrator.runs.job_run import JobRun
    from orchestrator.runs.sharing import Share
    from orchestrator.store.database import Database
    from orchestrator.store.documents import run_document

    database = Database()
    work = JobRun(job, inventory, database, fresh=fresh, emulate=emulate)
    outcome = in_foreground(database, lambda control: work.run(control, Share()))
    for error in dict.fromkeys(map(str, outcome.errors)):
        say(f"error: {error}")
    document = run_document(outcome.run)
    if as_json:
        print_json(document)
    else:
        console.print(run_view(document, with_errors=False), crop=False)
    raise typer.Exit(outcome.exit_status)
