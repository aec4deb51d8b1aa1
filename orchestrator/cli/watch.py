"""`status --watch`: following runs and campaigns from the store, until they end."""

import time
from collections.abc import Callable, Iterator

from rich.console import Console, Group
from rich.live import Live

from orchestrator.cli.views.activity import live_lines, live_view
from orchestrator.store.documents import Document

REFRESH_SECONDS = 0.5
LINE_INTERVAL = 15


def watch(console: Console, going: Callable[[], list[Document]]) -> None:
    if console.is_interactive:
        with Live(console=console, auto_refresh=False, transient=True) as live:
            while documents := going():
                live.update(screen(console, documents), refresh=True)
                time.sleep(REFRESH_SECONDS)
        return
    states: set[str] = set()
    due = 0.0
    while documents := going():
        now = [line for document in documents for line in _states(document)]
        lines, states = [line for line in now if line not in states], set(now)
        if time.monotonic() > due:
            due = time.monotonic() + LINE_INTERVAL
            lines += [line for document in documents for line in live_lines(document)]
        for line in lines:
            console.print(f"{time.strftime('%H:%M:%S')} {line}", soft_wrap=True)
        time.sleep(REFRESH_SECONDS)


def screen(console: Console, documents: list[Document]) -> Group:
    rows = (console.height - 4) // max(1, len(documents))
    return Group(*(live_view(document, rows) for document in documents))


def _states(document: Document) -> Iterator[str]:
    for job in document.get("jobs", ()):
        yield f"{job['name']}: {job['status']}"
    for run in document.get("runs", [document]):
        for result in run["results"]:
            if progress := result["progress"]:
                yield f"{run['name']} on {result['key']}: {progress['stage'] or 'queued'}"
