"""The routes that read the service's queue. A job is named as on the command line."""

import os
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse, StreamingResponse

from orchestrator.errors import RunError
from orchestrator.runs.deploy.export_archive import write_export_archive
from orchestrator.runs.queue.loading import without_root
from orchestrator.spec.submission import ExportWork
from orchestrator.store.database import Database
from orchestrator.store.queue.audit import latest_actions, record_action
from orchestrator.store.queue.lookup import find_job, find_run_with_modules
from orchestrator.store.queue.submissions import EXPORT_FILE
from orchestrator.store.status import UNFINISHED
from orchestrator.web import schemas
from orchestrator.web.routes.downloads import chunks_of, disposition, report_of
from orchestrator.web.site import Admin, Reader, ThisService, User

router = APIRouter(responses={"4XX": {"model": schemas.Failure}})

_LOG_BYTES = 1 << 20


@router.get("/jobs")
def jobs(
    service: ThisService, database: Reader, ended: Annotated[int, Query(ge=0, le=1000)] = 20
) -> schemas.Jobs:
    """The running jobs, the waiting ones in their order, and the latest that have ended."""
    queue = service.queue(database)
    with database.snapshot():
        return schemas.Jobs(jobs=[*queue.unfinished(), *queue.ended(ended)])


@router.get("/jobs/{job}")
def job(
    job: str, service: ThisService, user: User, database: Reader, prefer_unfinished: bool = False
) -> Response:
    """A job's run, campaign or bench as `--json` gives it, and its `submission`."""
    found = find_job(database, job, user.name, prefer_unfinished=prefer_unfinished)
    return JSONResponse(service.queue(database).document(found))


@router.get("/jobs/{job}/log")
def log(
    job: str, user: User, database: Reader, offset: Annotated[int, Query(ge=0, lt=2**48)] = 0
) -> schemas.Log:
    """The whole lines of a job's log from a byte's offset on, up to 1 MiB of them."""
    found = find_job(database, job, user.name)
    submission, lock, data = found.submission, found.lock, b""
    # This comes before reading, so that the last lines are not missed.
    will_grow = submission.row["status"] in UNFINISHED if submission else lock.is_held
    if lock.log_path.exists():
        with lock.log_path.open("rb") as file:
            file.seek(min(offset, file.seek(0, os.SEEK_END)))
            data = file.read(_LOG_BYTES)
    data = data[: data.rfind(b"\n") + 1] or data
    text = data.decode(errors="replace")
    text = without_root(text, submission.files_folder) if submission else text
    return schemas.Log(text=text, offset=offset + len(data), will_grow=will_grow)


@router.get("/jobs/{job}/report.{suffix}")
def report(job: str, suffix: str, user: User, database: Reader) -> Response:
    """The report of a job's run or campaign: html, md, csv or layers.csv."""
    return report_of(find_job(database, job, user.name).started_work(), suffix)


@router.get("/jobs/{job}/export.zip")
def export(
    job: str,
    service: ThisService,
    user: User,
    database: Reader,
    on: Annotated[list[str] | None, Query(max_length=256)] = None,
    records_only: bool = False,
) -> Response:
    """What `orchestrate export` writes for a job, or the kit that a queued export has made."""
    with ExitStack() as unless_sent:
        if kit := _finished_export(database, job, user.name):
            file, name = unless_sent.enter_context(kit), job
        else:
            run, _ = find_run_with_modules(database, job, user.name)
            file, name = unless_sent.enter_context(TemporaryFile()), run.id
            options = ExportWork.model_construct(run=run.id, on=on or (), records_only=records_only)
            write_export_archive(run, options, file)
        record_action(service.database, user.name, "download", name)
        unless_sent.pop_all()
    headers = {**disposition(f"{name}.zip"), "Content-Length": str(file.seek(0, os.SEEK_END))}
    return StreamingResponse(chunks_of(file), media_type="application/zip", headers=headers)


@router.get("/audit")
def audit(
    _admin: Admin, database: Reader, limit: Annotated[int, Query(ge=1, le=100_000)] = 100
) -> schemas.Audit:
    """The latest actions with their authors, the newest first. Only for admins."""
    return schemas.Audit(actions=latest_actions(database, limit))


def _finished_export(database: Database, job: str, user: str) -> IO[bytes] | None:
    submission = find_job(database, job, user).submission
    if submission is None or (row := submission.row)["kind"] != "export":
        return None
    try:
        return (submission.lock.folder / EXPORT_FILE).open("rb")
    except FileNotFoundError:
        cause = f"{submission.id} has no files now, and its status is {row['status']}"
        raise RunError(cause, "Export its run again.") from None
