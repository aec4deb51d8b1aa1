"""The `orchestrate` command. Each command imports what it needs when it runs, to start fast."""

import io
import sys
from typing import Annotated

import typer

from orchestrator import __version__
from orchestrator.cli import (
    backup,
    bench,
    cancel,
    check,
    dashboard,
    devices,
    doctor,
    export,
    farm,
    infer,
    init,
    logs,
    prune,
    records,
    report,
    run,
    schema,
    serve,
    status,
    submit,
    token,
    toolchain,
)
from orchestrator.cli.output import ignoring_broken_pipe, print_json_unless_done, say
from orchestrator.errors import OrchestratorError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

for command in (
    run.run,
    status.status,
    status.watch,
    logs.logs,
    cancel.cancel,
    report.report,
    export.export,
    bench.bench,
    infer.infer,
    dashboard.dashboard,
    serve.serve,
    submit.submit,
    token.audit,
    devices.devices,
    doctor.doctor,
    check.check,
    init.init,
    schema.schema,
    backup.backup,
    backup.restore,
    prune.prune,
):
    app.command()(command)
app.add_typer(records.app, name="records")
app.add_typer(token.app, name="token")
app.add_typer(farm.app, name="farm")
app.add_typer(toolchain.app, name="toolchain")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Tune, verify and measure models with Apache TVM on a farm of devices."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # A path is printed as it was given.
    sys.stderr = ignoring_broken_pipe(sys.stderr)
    try:
        app(prog_name="orchestrate")
    except OrchestratorError as error:
        say(f"error: {error}")
        if "--json" in sys.argv:
            print_json_unless_done({"status": error.status, "error": str(error)})
        sys.exit(error.exit_status)
