"""`orchestrate backup` and `restore`: the whole store as one file."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import JsonOption
from orchestrator.cli.output import print_json
from orchestrator.errors import InputError
from orchestrator.paths import home_dir

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The backup, a zip file.")]


def backup(file: FileArgument, as_json: JsonOption = False) -> None:
    """Write the store to one file, as of one moment. Runs and the service may go on meanwhile."""
    from orchestrator.runs.scratch import scratch_folder
    from orchestrator.store.backup import is_a_backup, write_backup
    from orchestrator.store.database import Database, store_exists
    from orchestrator.store.destinations import check_destination, writing

    if not store_exists():
        raise InputError(f"there is no store in {home_dir()}", "Check ORCHESTRATE_HOME.")
    check_destination(file, "a backup", is_a_backup, option="FILE")
    with Database() as store, scratch_folder(store.home) as scratch, writing(file, "FILE") as draft:
        count = write_backup(store.home, draft, scratch)
    if as_json:
        print_json({"file": str(file.absolute()), "files": count})
    else:
        print(f"Wrote {count:,} files to {file}.")


def restore(file: FileArgument, as_json: JsonOption = False) -> None:
    """Make a backup the store in $ORCHESTRATE_HOME, which must have none yet."""
    from orchestrator.store.backup import restore_backup

    restore_backup(file, home := home_dir())
    if as_json:
        print_json({"home": str(home)})
    else:
        print(f"Restored {file} to {home}.")
