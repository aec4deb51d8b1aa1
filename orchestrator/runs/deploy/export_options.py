"""Checks that the options of `export` agree."""

from typing import Literal

from orchestrator.errors import InputError
from orchestrator.spec.submission import ExportWork


def kit_format(options: ExportWork) -> Literal["c", "android", "wheel"] | None:
    return options.format if options.format in ("c", "android", "wheel") else None


def check_export_options(options: ExportWork) -> None:
    if options.records_only and options.builds:
        raise InputError("--records-only writes no module", "Leave out --format and --weights.")
    if kit_format(options) and options.weights == "separate":
        raise InputError("a kit's weights are inside its library", "Leave out --weights.")
    if options.name is not None and not kit_format(options):
        raise InputError("--name names a kit", "Add --format c, android or wheel, or leave it out.")
