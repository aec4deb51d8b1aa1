"""Chooses the view for a document, which is of a run or of a campaign."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from orchestrator.cli.views.campaign import campaign_view
from orchestrator.cli.views.progress import progress_lines, progress_view
from orchestrator.cli.views.result import run_view
from orchestrator.store.campaign_documents import (
    CampaignDocument,
    RunOrCampaign,
    runs_in,
)
from orchestrator.store.documents import RunDocument
from orchestrator.store.status import UNFINISHED

_ROWS_AROUND_JOBS = 7
_LEAST_ROWS_FOR_A_RUN = 11


def full_view(document: RunOrCampaign, *, with_paths: bool = True) -> RenderableType:
    """Return the view that `status ID` prints."""
    if isinstance(document, CampaignDocument):
        return campaign_view(document)
    is_running = document.status in UNFINISHED
    if is_running:
        return progress_view(document, rows=1000)
    return run_view(document, with_paths=with_paths)


def live_view(document: RunOrCampaign, rows: int) -> RenderableType:
    """Return a view that fits `rows`. A campaign's has its running jobs' tasks if they fit."""
    if isinstance(document, RunDocument):
        return progress_view(document, rows)
    running = _running(document)
    rows_each = (rows - _ROWS_AROUND_JOBS - len(document.jobs)) // max(1, len(running))
    details = [
        progress_view(run, rows_each) for run in running if rows_each >= _LEAST_ROWS_FOR_A_RUN
    ]
    return Group(campaign_view(document, max(1, rows - _ROWS_AROUND_JOBS)), *details)


def live_lines(document: RunOrCampaign) -> Iterator[str]:
    for run in _running(document):
        yield from progress_lines(run)


def _running(document: RunOrCampaign) -> list[RunDocument]:
    return [run for run in runs_in(document) if run.status in UNFINISHED]
