"""`orchestrate export`: write a run's module and records, or a kit, to a folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from orchestrator.cli.options import DevicesOption, JsonOption, ServerOption
from orchestrator.cli.output import print_json, say

if TYPE_CHECKING:
    from orchestrator.spec.submission import ExportWork
    from orchestrator.store.results import Document


def export(
    run: Annotated[str, typer.Argument(help="A run's id, or its job's name.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")],
    form: Annotated[
        Literal["so", "tar", "c", "android", "wheel"] | None,
        typer.Option(
            "--format",
            help="so or tar: a module for TVM's runtime. c, android or wheel: a kit that needs no"
            " TVM. Default: the module as it was built.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="A kit's name, which its symbols carry. Default: the job's.")
    ] = None,
    weights: Annotated[
        Literal["inside", "separate"] | None,
        typer.Option(
            help="In the module, or in a file beside it. Default: inside, if no variants."
        ),
    ] = None,
    verify: Annotated[
        bool, typer.Option(help="Check on a device a kit, or a module that had to be built again.")
    ] = True,
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="POOL", help="Export only this pool. Repeat it for several."),
    ] = None,
    records_only: Annotated[
        bool, typer.Option("--records-only", help="Write TVM's log, and no module.")
    ] = False,
    devices: DevicesOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a run's module, manifest, example and records; or a kit, which needs no TVM."""
    from orchestrator.runs.deploy.export_options import check_export_options
    from orchestrator.spec.submission import ExportWork

    options = ExportWork.model_construct(
        run=run,
        format=form,
        name=name,
        weights=weights,
        verify=verify,
        on=tuple(on or ()),
        records_only=records_only,
    )
    check_export_options(options)
    if server:
        from orchestrator.cli.remote import connect

        with connect(server) as client:
            exported = client.export(run, folder, **options.model_dump(exclude={"kind", "run"}))
    else:
        exported = _from_store(options, folder, devices)
    for pool in exported["pools"]:
        say(f"Exported {pool.pop('provenance')}.")
    if as_json:
        print_json(exported)
    else:
        print(*exported["files"], sep="\n")


def _from_store(options: "ExportWork", folder: Path, devices: Path | None) -> "Document":
    from orchestrator.runs.deploy.export_request import carry_out_export
    from orchestrator.store.database import Database
    from orchestrator.store.usable_results import find_run_to_use

    session = None
    if options.builds:
        from orchestrator.cli.session import module_command

        session = module_command("export", devices)
    with Database() as database:
        return carry_out_export(find_run_to_use(database, options.run), options, folder, session)
