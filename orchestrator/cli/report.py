"""`orchestrate report`: a run or a campaign as one file."""

import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import IdArgument, JsonOption, ServerOption
from orchestrator.cli.output import print_json

# How the HTML, the Markdown and the CSV begin. The first two have an id as their title.
_START_OF_A_REPORT = re.compile(
    rb"\s*<!doctype html>.*?<title>[^<\s]+-[0-9a-f]{6}</title>"
    rb"|# \S+-[0-9a-f]{6}: "
    rb"|run,job,model,pool,",
    re.DOTALL,
)


class Format(StrEnum):
    html = "html"
    markdown = "markdown"
    md = "md"
    csv = "csv"
    layers = "layers"


def report(
    wanted: IdArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="- for stdout. Default: ID.html, here."
        ),
    ] = None,
    chosen: Annotated[
        Format | None,
        typer.Option(
            "--format", help="layers is the profile, as CSV. Default: as FILE ends, else html."
        ),
    ] = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a run or a campaign as one HTML file to mail, or as Markdown or CSV."""
    from orchestrator.store.destinations import check_destination, writing

    name = output.name.lower().replace(".layers.csv", ".layers") if output else ""
    ending = Path(name).suffix.removeprefix(".")
    form = chosen or Format.__members__.get(ending, Format.html)
    suffix = {Format.markdown: "md", Format.layers: "layers.csv"}.get(form, form.value)
    subject, text = _from_service(server, wanted, suffix) if server else _from_store(wanted, suffix)
    if str(output) == "-":
        if as_json:
            print_json({"report": text})
        else:
            sys.stdout.buffer.write(text.encode())
        return
    path = output or Path()
    if os.path.isdir(path):  # noqa: PTH112 (unlike pathlib's, it raises nothing)
        path /= f"{subject}.{suffix}"
    check_destination(path, "a report", _is_a_report)
    with writing(path) as draft:
        draft.write_bytes(text.encode())
    if as_json:
        print_json({"file": str(path.absolute())})
    else:
        print(path)


def _from_store(wanted: str, suffix: str) -> tuple[str, str]:
    """Return the id of the run or the campaign, and its report."""
    from orchestrator.store.campaigns import find_run_or_campaign
    from orchestrator.store.database import Database
    from orchestrator.web.report import write_report

    with Database() as database:
        record = find_run_or_campaign(database, wanted)
        return record.id, write_report(record, suffix)


def _from_service(server: str, wanted: str, suffix: str) -> tuple[str, str]:
    from orchestrator.cli.remote import connect
    from orchestrator.client.client import id_in

    with connect(server) as client:
        document = client.status(wanted)
        text = client.report(id_in(document), suffix)
    return Path(document.get("campaign") or document["run"]).name, text


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _START_OF_A_REPORT.match(file.read(2048)) is not None
