"""Does what a submission asks for, as `run`, `bench` or `export` would."""

import json
import shutil
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator.errors import OrchestratorError, RunError, SeveralErrors
from orchestrator.runs.allocation import Allocation
from orchestrator.runs.bench.run import Bench
from orchestrator.runs.campaign.run import CampaignRun
from orchestrator.runs.deploy.export_archive import write_export_archive
from orchestrator.runs.deploy.selection import DeviceSelector
from orchestrator.runs.job.run import JobRun, Sharing, exit_status_of
from orchestrator.runs.queue.checks import checks_of
from orchestrator.runs.queue.loading import load_bench, load_run, without_root
from orchestrator.runs.queue.worker import Attempt
from orchestrator.runs.scratch import scratch_folder
from orchestrator.runs.session.request import SessionOwner
from orchestrator.spec.campaign.campaign import Campaign
from orchestrator.spec.inventory.inventory import Inventory, load_inventory
from orchestrator.spec.job.job import Job
from orchestrator.spec.submission import BenchWork, ExportWork, Submission
from orchestrator.store.campaign_documents import campaign_document
from orchestrator.store.campaigns import CampaignRecord
from orchestrator.store.documents import run_document
from orchestrator.store.files import replacing
from orchestrator.store.queue.submissions import EXPORT_FILE, Outcome
from orchestrator.store.queue.uploads import Uploads
from orchestrator.store.runs import RunRecord
from orchestrator.store.status import RunStatus

_HAS_RESULTS = (RunStatus.SUCCEEDED, RunStatus.PARTIAL)


def perform(attempt: Attempt) -> Outcome:
    record, root = attempt.record, attempt.record.files_folder
    try:
        outcome = _perform(attempt, record.request, root)
    except OrchestratorError as error:
        error.cause, error.remedy = (
            without_root(each, root) for each in (error.cause, error.remedy)
        )
        raise
    text = without_root(json.dumps(outcome.document, ensure_ascii=False), root)
    error_text = outcome.error and without_root(outcome.error, root)
    return replace(outcome, document=json.loads(text), error=error_text)


def _perform(attempt: Attempt, request: Submission, root: Path) -> Outcome:
    uploads = Uploads(attempt.record.database.home)
    if gone := next((name for name, file in request.files.items() if not uploads.has(file)), None):
        raise RunError(f"the service no longer has the file {gone}", "Submit the job again.")
    shutil.rmtree(root, ignore_errors=True)
    uploads.lay_out(request.files, root)
    inventory, work = load_inventory(attempt.devices), request.work
    if isinstance(work, BenchWork | ExportWork):
        return _with_modules(attempt, work, inventory, root)
    # The author's role was checked when the submission was accepted.
    loaded = load_run(request, work, root, inventory, is_admin=True)
    fresh = work.fresh and attempt.record.work is None
    # A single job whose run is busy goes back to the queue, where it holds no pool.
    sharing = Sharing(partial(checks_of, request=request, root=root), isinstance(loaded, Campaign))
    if isinstance(loaded, Campaign):
        return _run_campaign(attempt, loaded, inventory, fresh, sharing)
    return _run_job(attempt, loaded, inventory, fresh, sharing)


def _run_job(
    attempt: Attempt, job: Job, inventory: Inventory, fresh: bool, sharing: Sharing
) -> Outcome:
    # A deadline would replace the default number of trials, which is to stay.
    job = job.with_overrides(trials=job.tuning.trial_budget)
    work = JobRun(job, inventory, attempt.record.database, fresh, sharing=sharing)
    ended = work.run(attempt.context, Allocation(finish_by=time.time() + attempt.seconds_left))
    error = str(SeveralErrors(ended.errors)) if ended.errors else None
    return Outcome(ended.status, ended.exit_status, run_document(ended.run).as_json(), error)


def _run_campaign(
    attempt: Attempt, campaign: Campaign, inventory: Inventory, fresh: bool, sharing: Sharing
) -> Outcome:
    record = attempt.record
    earlier = record.work
    # It may have ended just before a power cut, and would otherwise start anew.
    if isinstance(earlier, CampaignRecord) and earlier.row["status"] in _HAS_RESULTS:
        document = campaign_document(earlier)
        return Outcome(document.status, exit_status_of(document.status, ()), document.as_json())
    deadline = campaign.ends_at(record.row["submitted_at"]) if campaign.until else None
    if deadline and deadline < time.time():
        attempt.context.log("its deadline has passed, so its jobs only build from stored records")
        campaign = replace(campaign, until=None, time=1)
    work = CampaignRun(campaign, inventory, record.database, fresh, sharing=sharing)
    ended = work.run(attempt.context)
    document = campaign_document(ended.campaign_record)
    return Outcome(document.status, ended.exit_status, document.as_json())


def _with_modules(
    attempt: Attempt, work: BenchWork | ExportWork, inventory: Inventory, root: Path
) -> Outcome:
    record, database = attempt.record, attempt.record.database
    purpose = f"{record.id} of {record.row['author']}"
    owner = SessionOwner(database, attempt.context, purpose, database.home / "borrowed")
    selector = DeviceSelector(inventory)
    with scratch_folder(database.home) as scratch:
        if isinstance(work, ExportWork):
            run, session = RunRecord(database, work.run), nullcontext((selector, owner, scratch))
            with replacing(record.lock.folder / EXPORT_FILE) as draft, draft.open("wb") as file:
                write_export_archive(run, work, file, session)
            return Outcome(RunStatus.SUCCEEDED, 0)
        bench = Bench(load_bench(work, root), selector, owner, scratch)
        document = bench.run()
    if bench.error:
        status = RunStatus(bench.error.status)
        return Outcome(status, bench.error.exit_status, document, str(bench.error))
    status = RunStatus(document["status"])
    return Outcome(status, 0 if status == RunStatus.SUCCEEDED else RunError.exit_status, document)
