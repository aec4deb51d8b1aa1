"""The routes that put work into the service's queue, and take it out again."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from orchestrator import SCHEMA_VERSION
from orchestrator.errors import InputError, UnavailableError
from orchestrator.runs.queue.admission import Admission, FilesMissing
from orchestrator.runs.queue.limits import QueueFull
from orchestrator.spec.submission import Submission, UploadedFile
from orchestrator.store.queue.audit import record_action
from orchestrator.store.queue.lookup import Found, find_job
from orchestrator.store.queue.uploads import IncomingFile, Uploads
from orchestrator.web.failures import failure_response
from orchestrator.web.routes.actions import cancel
from orchestrator.web.schemas import Done, Failure
from orchestrator.web.site import Reader, ThisService, ThisSite, User

router = APIRouter(dependencies=[Depends(HTTPBearer())], responses={"4XX": {"model": Failure}})

_BYTES_AT_A_TIME = 1 << 20


@router.post("/submissions", status_code=202)
def submit(submission: Submission, service: ThisService, user: User, reader: Reader) -> Response:
    """Queue a job, or answer 200 with the hashes that are `missing` and must be uploaded first."""
    admission = Admission(service.database, service.inventory.current(), service.limits, user)
    try:
        record = admission.submit(submission)
    except FilesMissing as missing:
        return JSONResponse({"schema_version": SCHEMA_VERSION, "missing": missing.hashes})
    except (InputError, QueueFull) as refusal:
        record_action(service.database, user.name, "refused", "submit", refusal.cause)
        return failure_response(refusal, 429 if isinstance(refusal, QueueFull) else 422)
    document = service.queue(reader).document(Found(record, record.work))
    service.dispatcher.wake()
    return JSONResponse(document, 202)


@router.post("/uploads", status_code=201)
async def upload(
    request: Request,
    service: ThisService,
    user: User,
    sha256: Annotated[str | None, Query(pattern="^[0-9a-f]{64}$")] = None,
) -> UploadedFile:
    """Store the body under its hash, which must be `sha256` if that is given."""
    uploads = Uploads(service.database.home)
    uploads.check_room(int(request.headers.get("content-length", 0)))
    try:
        with IncomingFile(uploads) as incoming:
            pending = bytearray()
            async for chunk in request.stream():
                pending += chunk
                if len(pending) >= _BYTES_AT_A_TIME:
                    await run_in_threadpool(incoming.write, bytes(pending))
                    pending.clear()
            incoming.write(bytes(pending))
            file = await run_in_threadpool(incoming.keep, sha256)
    except ClientDisconnect:
        raise HTTPException(400, "the upload broke off") from None
    except InputError as mismatch:
        raise HTTPException(422, str(mismatch)) from None
    except OSError as error:
        cause = f"the service cannot store the upload: {error.strerror}"
        raise UnavailableError(cause, "Tell its administrator.") from None
    if file.size >= _BYTES_AT_A_TIME:  # A data set's many small files would drown the log.
        detail = f"{file.size:,} bytes"
        database = service.database
        await run_in_threadpool(record_action, database, user.name, "upload", file.sha256, detail)
    return file


@router.post("/jobs/{job}/cancel", status_code=202)
def cancel_job(job: str, site: ThisSite, service: ThisService, user: User) -> Done:
    """Take a job out of the queue, or ask it to stop. Its trials are kept."""
    return cancel(site, user, find_job(service.database, job, user.name, prefer_unfinished=True))
