"""Shows on the terminal what the service's client does, for the commands that take --server."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rich.filesize import decimal

from orchestrator.cli.output import console, plain_console, print_json, say
from orchestrator.cli.views.queue import job_line, jobs_table
from orchestrator.client.client import Client, id_in
from orchestrator.errors import OrchestratorError, error_with_status
from orchestrator.store.results import Document
from orchestrator.store.status import UNFINISHED, RunStatus

if TYPE_CHECKING:
    from rich.progress import Progress

    from orchestrator.store.campaign_documents import RunOrCampaign

_LINE_INTERVAL = 15
_INTERRUPTED = 130
_WORTH_A_BAR = 100_000


@contextmanager
def connect(server: str | None) -> Iterator[Client]:
    """Yield a client that shows its uploads and logs. Ctrl-C and SIGTERM end it with 130."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    bar = _UploadBar()
    try:
        with Client(server, on_upload=bar.show, on_log=say) as client:
            yield client
    except KeyboardInterrupt:
        raise interrupted("") from None
    finally:
        bar.close()


def interrupted(remedy: str) -> OrchestratorError:
    error = error_with_status(_INTERRUPTED, "interrupted", remedy)
    error.status = RunStatus.INTERRUPTED
    return error


class _UploadBar:
    def __init__(self) -> None:
        self._progress: Progress | None = None

    def show(self, sent: int, total: int) -> None:
        if not sent and total >= _WORTH_A_BAR:
            self._start(total)
        if self._progress:
            self._progress.update(self._progress.task_ids[0], completed=sent)
        if sent == total:
            self.close()

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None

    def _start(self, total: int) -> None:
        if not sys.stderr.isatty():
            say(f"uploading {decimal(total)}")
            return
        from rich import progress

        columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
        self._progress = progress.Progress(
            "uploading",
            *columns,
            progress.TimeRemainingColumn(),
            console=plain_console(stderr=True),
        )
        self._progress.add_task("", total=total)
        self._progress.start()


def follow(client: Client, job: str) -> Document:
    """Show a job's place, log and progress on stderr until it ends, and return its document."""
    from orchestrator.cli.views.activity import live_lines

    place, due = None, time.monotonic() + _LINE_INTERVAL

    def on_update(document: Document) -> None:
        nonlocal place, due
        position = document.get("submission", {}).get("position")
        if position != place and (place := position):
            say(job_line(document["submission"]))
        if time.monotonic() > due and document["status"] in UNFINISHED:
            due = time.monotonic() + _LINE_INTERVAL
            for line in live_lines(typed) if (typed := _typed(document)) else ():
                say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}")

    return client.wait(job, on_update)


def show_job(client: Client, document: Document, as_json: bool) -> None:
    if as_json:
        print_json(document)
        return
    from orchestrator.cli.views.activity import full_view

    job = document.get("submission")
    if job and job["kind"] == "bench" and document["results"]:
        from orchestrator.cli.views.bench import bench_view

        console.print(bench_view(document), crop=False)
    elif typed := _typed(document):
        console.print(full_view(typed, with_paths=False), crop=False)
    elif job and job["error"]:
        console.print(f"error: {job['error']}", soft_wrap=True)
    if job:
        console.print(job_line(job), soft_wrap=True)
    if job and job["kind"] in ("job", "export") and job["status"] == RunStatus.SUCCEEDED:
        command = f"orchestrate export {id_in(document)} DIR --server {client.url}"
        console.print(f"Download it with: {command}", soft_wrap=True)


def show_status(server: str, wanted: str | None, watch: bool, as_json: bool) -> None:
    with connect(server) as client:
        if wanted:
            show_job(client, follow(client, wanted) if watch else client.status(wanted), as_json)
            return
        if watch:
            _watch_queue(client, as_json)
        if as_json:
            print_json({**client.status(), "runs": client.runs()})
        else:
            jobs = client.status()["jobs"]
            console.print(jobs_table(jobs) if jobs else "No jobs yet. Hand one in with `submit`.")


def _watch_queue(client: Client, as_json: bool) -> None:
    """Show the unfinished jobs until there are none, live on a terminal and else as lines."""
    from rich.live import Live

    screen, said = plain_console(stderr=as_json), dict[str, object]()
    with ExitStack() as stack:
        live = Live(console=screen, auto_refresh=False, transient=True)
        if screen.is_interactive:
            stack.enter_context(live)
        while jobs := [job for job in client.status()["jobs"] if job["status"] in UNFINISHED]:
            live.update(jobs_table(jobs), refresh=screen.is_interactive)
            for job in () if screen.is_interactive else jobs:
                if said.get(job["id"]) != (state := (job["status"], job["position"])):
                    said[job["id"]] = state
                    screen.print(job_line(job), soft_wrap=True)
            time.sleep(1)


def _typed(document: Document) -> "RunOrCampaign | None":
    """Return the document of a run or a campaign as the views take it, if it has any results."""
    from pydantic import TypeAdapter

    from orchestrator.store.campaign_documents import CampaignDocument
    from orchestrator.store.documents import RunDocument

    if document.get("jobs"):
        return TypeAdapter(CampaignDocument).validate_python(document)
    has_results = "run" in document and document["results"]
    return TypeAdapter(RunDocument).validate_python(document) if has_results else None
