"""A run or a campaign, whichever a document is of."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from orchestrator.cli.views.campaign import campaign_view
from orchestrator.cli.views.progress import progress_lines, progress_view
from orchestrator.cli.views.result import run_view
from orchestrator.store.documents import UNFINISHED, Document

_ROWS_AROUND_JOBS = 7
_LEAST_ROWS_FOR_A_RUN = 11


def full_view(document: Document) -> RenderableType:
    if "campaign" in document:
        return campaign_view(document)
    is_going = document["status"] in UNFINISHED
    return progress_view(document, rows=1000) if is_going else run_view(document)


def live_view(document: Document, rows: int) -> RenderableType:
    """A campaign shows its running jobs' tasks too, where the screen has room for them."""
    if "campaign" not in document:
        return progress_view(document, rows)
    going = _going(document)
    rows_each = (rows - _ROWS_AROUND_JOBS - len(document["jobs"])) // max(1, len(going))
    details = [progress_view(run, rows_each) for run in going if rows_each >= _LEAST_ROWS_FOR_A_RUN]
    return Group(campaign_view(document, max(1, rows - _ROWS_AROUND_JOBS)), *details)


def live_lines(document: Document) -> Iterator[str]:
    for run in _going(document):
        yield from progress_lines(run)


def _going(document: Document) -> list[Document]:
    return [run for run in document.get("runs", [document]) if run["status"] in UNFINISHED]
