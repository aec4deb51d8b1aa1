"""The service's pages: the queue with its form, and each job in it."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from orchestrator.runs.queue.loading import without_root
from orchestrator.store.files import tail_of
from orchestrator.store.queue.lookup import find_job
from orchestrator.store.runs import RunRecord
from orchestrator.store.status import RunStatus
from orchestrator.store.summaries.runs import pool_run_summaries
from orchestrator.web.rendering import page
from orchestrator.web.site import Reader, ThisService, User

router = APIRouter()

_ENDED_JOBS = 25
_LOG_LINES = 100


@router.get("/queue")
def queue(request: Request, service: ThisService, database: Reader) -> Response:
    view = service.queue(database)
    with database.snapshot():
        unfinished, ended = view.unfinished(), view.ended(_ENDED_JOBS)
    pools = service.inventory.last_good.pool_keys
    context = {"unfinished": unfinished, "ended": ended, "pools": pools, "limits": service.limits}
    return page(request, "queue", status=200, **context)


@router.get("/queue/{wanted}")
def job(
    wanted: str, request: Request, service: ThisService, user: User, database: Reader
) -> Response:
    found = find_job(database, wanted, user.name)
    if (submission := found.submission) is None:
        work = found.started_work()
        kind = "runs" if isinstance(work, RunRecord) else "campaigns"
        return RedirectResponse(f"/{kind}/{work.id}", 303)
    summary = service.queue(database).summary(submission.row)
    # Another job's use of the same run is none of this one's.
    is_own = summary.status in (RunStatus.RUNNING, RunStatus.SUCCEEDED, RunStatus.PARTIAL)
    since = submission.row["submitted_at"]
    pool_runs = [
        each for each in pool_run_summaries(database, since) if is_own and each.run == summary.run
    ]
    log = without_root(tail_of(submission.lock.log_path, _LOG_LINES), submission.files_folder)
    return page(request, "job", job=summary, pool_runs=pool_runs, log=log)
