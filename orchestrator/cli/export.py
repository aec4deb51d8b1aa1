"""`orchestrate export`: take a run's module away."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import JsonOption
from orchestrator.cli.output import print_json


def export(
    run: Annotated[str, typer.Argument(help="A run's id, or its job's name.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")],
    as_json: JsonOption = False,
) -> None:
    """Copy out a run's module and manifest, and its records as TVM's own log."""
    from orchestrator.store.database import Database
    from orchestrator.store.export import export_run
    from orchestrator.store.runs import find_run

    with Database() as database:
        found = find_run(database, run)
        files = [str(path) for path in export_run(found, folder)]
    if as_json:
        print_json({"run": found.id, "files": files})
    else:
        print(*files, sep="\n")
