"""`orchestrate run`: the main job."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import (
    DevicesOption,
    DimensionsOption,
    EmulateOption,
    FreshOption,
    JsonOption,
    PoolsOption,
    ShapesOption,
    TimeOption,
    TrialsOption,
    TunerOption,
)
from orchestrator.cli.output import ignoring_broken_pipe
from orchestrator.errors import InputError


def run(
    file: Annotated[
        str, typer.Argument(metavar="JOB", help="A job, a pipeline, a campaign or a model's file.")
    ],
    devices: DevicesOption = None,
    on: PoolsOption = None,
    dimensions: DimensionsOption = None,
    shapes: ShapesOption = None,
    trials: TrialsOption = None,
    time: TimeOption = None,
    tuner: TunerOption = None,
    fresh: FreshOption = False,
    emulate: EmulateOption = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Go on in the background, once the work has begun.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan, and start nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Tune, verify and time a model, a job or a campaign. Resumes by itself."""
    from orchestrator.runs.job.load import job_at, kind_of_file
    from orchestrator.spec.campaign.campaign import Campaign, load_campaign
    from orchestrator.spec.inventory.inventory import load_inventory
    from orchestrator.spec.job.job import Job
    from orchestrator.spec.job.options import JobOptions
    from orchestrator.spec.job.pipeline import PipelineSpec, load_pipeline

    sys.stdout = ignoring_broken_pipe(sys.stdout)  # The exit status is the run's, even into `head`.
    inventory = load_inventory(devices)
    work: Job | Campaign | PipelineSpec
    options = JobOptions.parse(on, dimensions, shapes)
    match kind_of_file(file, options):
        case "campaign":
            work = load_campaign(Path(file), inventory)
        case "pipeline":
            work = load_pipeline(Path(file), inventory)
        case _:
            work = job_at(file, inventory, options)
    work = work.with_overrides(trials=trials, time=time, tuner=tuner)
    if isinstance(work, Campaign):
        work.webhook()  # A variable that is not set is found now, not in the morning.
    if isinstance(work, PipelineSpec) and detach:
        remedy = "Run it under nohup, with --json and its output sent to a file."
        raise InputError("--detach would lose a pipeline's figures, which are only printed", remedy)

    from orchestrator.cli.launch import Launch

    launch = Launch(inventory, fresh=fresh, emulate=emulate, as_json=as_json)
    if dry_run:
        launch.print_plan(work)
    elif detach:
        launch.detach()
    elif isinstance(work, Campaign):
        raise typer.Exit(launch.run_campaign(work))
    elif isinstance(work, PipelineSpec):
        raise typer.Exit(launch.run_pipeline(work))
    else:
        raise typer.Exit(launch.run_job(work))
