"""`orchestrate prune`: delete what has grown old, as the service does every hour."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.options import JsonOption
from orchestrator.cli.output import print_json

if TYPE_CHECKING:
    from orchestrator.store.retention import Retention


def _option(help_text: str) -> Any:
    return typer.Option(
        metavar="T", help=help_text, rich_help_panel="Retention: a time, or forever"
    )


KeepReadings = Annotated[str, _option("Devices' temperatures and other readings.")]
KeepUploads = Annotated[str, _option("Uploaded files, after their last use.")]
KeepResults = Annotated[str, _option("Any run's modules. Its figures and records stay.")]
KeepCache = Annotated[str, _option("Cached models and kernels, after their last use.")]
KEEP_READINGS, KEEP_UPLOADS, KEEP_RESULTS, KEEP_CACHE = "30d", "14d", "forever", "60d"

_NOUNS = {
    "readings": "readings",
    "uploads": "uploads",
    "results": "results' folders",
    "cache": "cached files",
}


def prune(
    keep_readings: KeepReadings = KEEP_READINGS,
    keep_uploads: KeepUploads = KEEP_UPLOADS,
    keep_results: KeepResults = KEEP_RESULTS,
    keep_cache: KeepCache = KEEP_CACHE,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Delete old readings, uploads and cached files, and on request old modules."""
    from orchestrator.store.database import Database
    from orchestrator.store.retention import apply_retention

    retention = retention_of(keep_readings, keep_uploads, keep_results, keep_cache)
    with Database() as database:
        counts = apply_retention(database, retention, dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, **counts})
    else:
        listed = ", ".join(f"{count:,} {_NOUNS[kind]}" for kind, count in counts.items())
        print(f"{'Would delete' if dry_run else 'Deleted'} {listed}.")


def retention_of(readings: str, uploads: str, results: str, cache: str) -> "Retention":
    from orchestrator.spec.reader.durations import duration_option
    from orchestrator.store.retention import Retention

    def seconds(kind: str, text: str) -> float | None:
        is_forever = text.strip().lower() == "forever"
        return None if is_forever else duration_option(f"--keep-{kind}", text)

    return Retention(*map(seconds, _NOUNS, (readings, uploads, results, cache)))
