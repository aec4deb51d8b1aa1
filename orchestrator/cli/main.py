"""The `orchestrate` command."""

import sys

import typer

from orchestrator.cli.output import say
from orchestrator.errors import OrchestratorError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app()
    except OrchestratorError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
