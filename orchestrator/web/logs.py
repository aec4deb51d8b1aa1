"""Gives a page the end of a log, if the visitor may read it."""

from pathlib import Path

from starlette.requests import Request

from orchestrator.store.files import tail_of


def log_for(request: Request, path: Path, lines: int) -> str:
    access = request.app.state.site.access
    if access.may_read_files(request):
        return tail_of(path, lines)
    remedy = ", or who has signed in at /sign-in" if access.has_tokens else ""
    return f"Logs are shown only to the user who started this dashboard{remedy}."
