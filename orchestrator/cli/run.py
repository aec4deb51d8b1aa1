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
        str | None,
        typer.Option(metavar="T", help="How long a job tunes, or a campaign lasts: 8h, 90m."),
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
    detach: Annotated[
        bool, typer.Option("--detach", help="Go on in the background, once the work has begun.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan, and start nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Tune, verify and time a job or a campaign on the devices. Resumes by itself."""
    from orchestrator.spec.campaign import Campaign, load_campaign
    from orchestrator.spec.document import read_document
    from orchestrator.spec.inventory import load_inventory
    from orchestrator.spec.job import load_job
    from orchestrator.spec.kinds import kind_of

    inventory = load_inventory(devices)
    load = load_campaign if kind_of(read_document(file)) == "campaign" else load_job
    work = load(file, inventory).with_overrides(trials=trials, time=time, tuner=tuner)
    if isinstance(work, Campaign):
        work.webhook()  # A variable that is not set is found now, not in the morning.

    from orchestrator.cli.launch import Launch

    launch = Launch(inventory, fresh=fresh, emulate=emulate, as_json=as_json)
    if dry_run:
        launch.print_plan(work)
    elif detach:
        launch.detach()
    elif isinstance(work, Campaign):
        raise typer.Exit(launch.run_campaign(work))
    else:
        raise typer.Exit(launch.run_job(work))
