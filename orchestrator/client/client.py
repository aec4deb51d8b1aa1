"""The client's commands. Each returns the JSON document that its command prints with --json."""

import logging
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from orchestrator.client.archive import unpack_export
from orchestrator.client.connection import AlreadyEnded, Connection
from orchestrator.client.gather import gather_bench, gather_job, validated
from orchestrator.client.sending import OnUpload, send_files
from orchestrator.errors import InputError, RunError, error_with_status
from orchestrator.runs.deploy.export_options import check_export_options
from orchestrator.spec.submission import ExportWork, Submission, UploadedFile
from orchestrator.store.results import Document
from orchestrator.store.status import UNFINISHED, RunStatus

PathLike = str | os.PathLike[str]

_LOGGER = logging.getLogger("orchestrator")
_POLL_SECONDS = 0.5
_PATIENCE_WHILE_WAITING = 900  # The service's machine may be restarting.
_TIME_TO_STOP = 120
_ROUNDS_OF_UPLOADS = 4


class Client:
    """A connection to `orchestrate serve`. See docs/service.md."""

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        on_upload: OnUpload = lambda _sent, _total: None,
        on_log: Callable[[str], None] = _LOGGER.info,
    ) -> None:
        """`on_upload` gets the bytes sent and to send, and `on_log` each line of an awaited job."""
        self._connection = Connection(server, token)
        self._on_upload = on_upload
        self._on_log = on_log
        self.url = self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def submit(
        self,
        job: PathLike,
        *,
        on: str | Sequence[str] = (),
        dimensions: Mapping[str, int | Sequence[int]] | Sequence[str] = (),
        shapes: Mapping[str, Sequence[int]] | Sequence[str] = (),
        trials: int | None = None,
        time: float | str | None = None,
        tuner: str | None = None,
        fresh: bool = False,
        priority: int = 0,
    ) -> Document:
        """Hand in a job, a campaign or a model's file, with all the files that it names."""
        upload, entry = gather_job(os.fspath(job))
        work = {
            "kind": "run",
            "file": upload.name_of(entry),
            "on": _listed(on),
            "dimensions": _as_options(dimensions, ","),
            "inputs": _as_options(shapes, "x"),
            "trials": trials,
            "time": time if time is None or isinstance(time, str) else f"{time:.3f}s",
            "tuner": tuner,
            "fresh": fresh,
        }
        return self._submit(*upload.submission(work=work, priority=priority))

    def status(self, job: str | None = None, *, prefer_unfinished: bool = False) -> Document:
        """Return a job by its id or its name, or without one the queue as `jobs`."""
        if job is None:
            return self._connection.get("/api/jobs")
        return self._connection.get(_path(job), prefer_unfinished=prefer_unfinished)

    def runs(self, limit: int = 50) -> list[Document]:
        """Return the service's newest runs, whether or not they came through its queue."""
        return list(self._connection.get("/api/runs", limit=limit)["runs"])

    def watch(self, job: str) -> Iterator[Document]:
        """Yield a job's document twice a second. The last is that of its end."""
        document = self.status(job, prefer_unfinished=True)
        yield document
        path = _path(id_in(document))
        while document["status"] in UNFINISHED:
            time.sleep(_POLL_SECONDS)
            yield (document := self._connection.get(path, _PATIENCE_WHILE_WAITING))

    def wait(self, job: str, on_update: Callable[[Document], None] = lambda _: None) -> Document:
        """Follow a job to its end, whatever its status then is."""
        offset = 0
        for document in self.watch(job):
            on_update(document)
            while (part := self._log_from(id_in(document), offset))["text"]:
                offset = part["offset"]
                for line in part["text"].splitlines():
                    self._on_log(line)
        return document

    def logs(self, job: str, *, follow: bool = False) -> Iterator[str]:
        """Yield a job's log in pieces of whole lines."""
        job, offset = id_in(self.status(job, prefer_unfinished=follow)), 0
        while (part := self._log_from(job, offset))["text"] or (follow and part["will_grow"]):
            offset = part["offset"]
            if part["text"]:
                yield part["text"]
            else:
                time.sleep(_POLL_SECONDS)

    def cancel(self, job: str) -> Document:
        """Take a job out of the queue, or stop it and wait for that. Its trials are kept."""
        job, deadline = id_in(self.status(job, prefer_unfinished=True)), time.time() + _TIME_TO_STOP
        with suppress(AlreadyEnded):
            self._connection.post(f"{_path(job)}/cancel")
        for document in self.watch(job):
            if document["status"] in UNFINISHED and time.time() > deadline:
                cause = f"{job} has not stopped within {_TIME_TO_STOP} s"
                raise RunError(cause, "The request stands. Its log shows what it is doing.")
        return document

    def report(self, job: str, format: str = "html") -> str:
        """Return the report of a job's run or campaign: html, md, csv or layers.csv."""
        self._connection.download(
            f"{_path(job)}/report.{quote(format, safe='')}", text := BytesIO()
        )
        return text.getvalue().decode()

    def export(
        self, job: str, folder: PathLike, *, on: str | Sequence[str] = (), **options: Any
    ) -> Document:
        """Download a job's module. `options` are those of `orchestrate export`.

        A kit, or another form of the module, is first built and verified as a job of the queue.
        """
        request = validated(work={"kind": "export", "run": job, "on": _listed(on), **options})
        work = request.work
        assert isinstance(work, ExportWork)
        check_export_options(work)
        if work.builds:
            job = id_in(self._await_result(self._submit(request, {})))
        with tempfile.TemporaryFile() as file:
            query = {"on": list(work.on), "records_only": work.records_only}
            self._connection.download(f"{_path(job)}/export.zip", file, **query)
            return unpack_export(file, Path(folder))

    def bench(
        self,
        *modules: PathLike,
        on: str | Sequence[str] = (),
        inputs: Sequence[str] = (),
        **options: Any,
    ) -> Document:
        """Time runs of the service and local files. `options` are those of `orchestrate bench`."""
        upload, arguments = gather_bench([os.fspath(each) for each in modules], inputs)
        work = {"kind": "bench", **arguments, "on": _listed(on), **options}
        return self._await_result(self._submit(*upload.submission(work=work)))

    def audit(self, limit: int = 100) -> Document:
        """Return the latest `actions` with their authors. It takes an admin's token."""
        return self._connection.get("/api/audit", limit=limit)

    def _submit(self, request: Submission, paths: Mapping[UploadedFile, Path]) -> Document:
        body = request.model_copy(update={"key": secrets.token_hex(16)}).model_dump_json()
        for _ in range(_ROUNDS_OF_UPLOADS):
            answer = self._connection.post("/api/submissions", body)
            if "missing" not in answer:
                return answer
            wanted = set(answer["missing"])
            missing = {file: path for file, path in paths.items() if file.sha256 in wanted}
            send_files(self._connection, missing, self._on_upload)
        raise RunError("the service does not keep the uploads", "Tell its administrator.")

    def _log_from(self, job: str, offset: int) -> Document:
        return self._connection.get(f"{_path(job)}/log", _PATIENCE_WHILE_WAITING, offset=offset)

    def _await_result(self, queued: Document) -> Document:
        """Wait for work that is of no use to anybody else, and so is cancelled at Ctrl-C."""
        try:
            document = self.wait(id_in(queued))
        except KeyboardInterrupt:
            self.cancel(id_in(queued))
            raise
        job = document["submission"]
        if job["status"] == RunStatus.SUCCEEDED or document["results"]:
            return document
        cause, _, remedy = (job["error"] or f"cancelled by {job['cancelled_by']}").partition("\n  ")
        raise error_with_status(job["exit_status"], cause, remedy)


def id_in(document: Document) -> str:
    """Return the id that keeps meaning this job."""
    if "submission" in document:
        return str(document["submission"]["id"])
    return str(document.get("campaign") or document["run"])


def _path(job: str) -> str:
    if "/" in job or job in ("", ".", ".."):
        raise InputError(f"{job!r} is not the id or the name of a job", "`status` lists them.")
    return f"/api/jobs/{quote(job, safe='', errors='replace')}"


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _as_options(given: Mapping[str, Any] | Sequence[str], separator: str) -> list[str]:
    """Write a mapping as the command line does. A list keeps a comma, so that it stays a list."""
    if not isinstance(given, Mapping):
        return list(given)
    return [
        f"{name}={value}"
        if isinstance(value, int | str)
        else f"{name}={separator.join(map(str, value))}{',' if separator == ',' else ''}"
        for name, value in given.items()
    ]
