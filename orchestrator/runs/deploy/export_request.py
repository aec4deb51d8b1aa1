"""Carries out an `export`: copies a module, builds it again in another form, or makes a kit."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.runs.deploy.export import export_run
from orchestrator.runs.deploy.export_options import kit_format
from orchestrator.spec.submission import ExportWork
from orchestrator.store.results import Document
from orchestrator.store.runs import RunRecord
from orchestrator.store.usable_results import provenance, results_of

if TYPE_CHECKING:
    from orchestrator.runs.deploy.selection import DeviceSelector
    from orchestrator.runs.session.request import SessionOwner

Session = AbstractContextManager[tuple["DeviceSelector", "SessionOwner", Path]]


def carry_out_export(
    run: RunRecord, options: ExportWork, folder: Path, session: Session | None
) -> Document:
    """Export, and describe what was written. Only an export that `builds` needs a session."""
    if options.builds:
        assert session
        written = _build(run, options, folder, session)
    else:
        written = export_run(run, folder, pools=options.on, records_only=options.records_only)
    row, results = run.row, [result for _, result in results_of(run, options.on)]
    return {
        "run": run.id,
        "model": row["model_name"],
        "model_sha256": row["model"],
        "pools": [
            {
                "key": each.key,
                "emulated": each.emulated,
                "measured_at": each.measured_at,
                "provenance": provenance(run, each),
            }
            for each in results
        ],
        "files": list(map(str, written)),
    }


def _build(run: RunRecord, options: ExportWork, folder: Path, session: Session) -> list[Path]:
    # A plain export starts sooner without these.
    from orchestrator.kits.names import kit_name
    from orchestrator.runs.deploy.kit import KitExporter
    from orchestrator.runs.deploy.rebuild import Rebuilder

    if kit := kit_format(options):
        name = kit_name(run.row["name"] if options.run == run.id else options.run, options.name)
        with session as (selector, owner, scratch):
            exporter = KitExporter(kit, name, options.verify, selector.inventory, owner, scratch)
            return exporter.export(run, folder, options.on)
    suffix = f".{options.format}" if options.format else None
    with session as (selector, owner, scratch):
        inventory = selector.inventory
        rebuild = Rebuilder(inventory, owner, scratch, suffix, options.weights, options.verify)
        return export_run(run, folder, rebuild, pools=options.on)
