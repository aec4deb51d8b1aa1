"""`orchestrate status`: runs, past and present."""

from typing import Annotated

import typer

from orchestrator.cli.options import JsonOption
from orchestrator.cli.output import console, print_json


def status(
    run: Annotated[str | None, typer.Argument(help="A run's id, or its job's name.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show one run, or list them all."""
    from orchestrator.cli.views.progress import progress_view
    from orchestrator.cli.views.result import run_view, runs_table
    from orchestrator.store.database import Database
    from orchestrator.store.documents import UNFINISHED, run_document
    from orchestrator.store.runs import all_runs, find_run

    with Database() as database:
        runs = [find_run(database, run)] if run else all_runs(database)
        documents = [run_document(each) for each in runs]
    if as_json:
        print_json(documents[0] if run else {"runs": documents})
    elif not documents:
        console.print("No runs yet. Start one with `orchestrate run JOB`.")
    elif not run:
        console.print(runs_table(documents))
    elif documents[0]["status"] in UNFINISHED:
        console.print(progress_view(documents[0], rows=1000))
    else:
        console.print(run_view(documents[0]), crop=False)
