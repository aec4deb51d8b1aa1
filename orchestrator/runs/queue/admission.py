"""Checks a submission before its large files are sent, and queues it once they are there."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InputError, InvalidValue, OrchestratorError
from orchestrator.kits.names import kit_name
from orchestrator.runs.bench.model_file import is_model_file
from orchestrator.runs.deploy.export import check_modules
from orchestrator.runs.deploy.export_options import check_export_options, kit_format
from orchestrator.runs.deploy.selection import DeviceSelector
from orchestrator.runs.export_contents import pool_folders, read_manifest
from orchestrator.runs.queue import estimates
from orchestrator.runs.queue.limits import Limits
from orchestrator.runs.queue.loading import load_bench, load_run, uploaded, without_root
from orchestrator.runs.queue.rules import checked_data_files, jobs_of, native_code_refusal
from orchestrator.runs.scratch import scratch_folder
from orchestrator.spec.campaign.campaign import Campaign
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.options import MODEL_SUFFIXES
from orchestrator.spec.submission import BenchWork, ExportWork, RunWork, Submission
from orchestrator.store.database import Database
from orchestrator.store.queue.lookup import find_run_with_modules
from orchestrator.store.queue.submissions import (
    Kind,
    Needs,
    SubmissionRecord,
    add_submission,
    earlier_submission,
    unfinished_submissions,
)
from orchestrator.store.queue.tokens import Identity
from orchestrator.store.queue.uploads import Uploads
from orchestrator.store.usable_results import results_of


class FilesMissing(Exception):
    """Nothing is wrong with a submission so far, but these contents have yet to be uploaded."""

    def __init__(self, hashes: Sequence[str]) -> None:
        self.hashes = list(dict.fromkeys(hashes))


@dataclass(frozen=True)
class Admission:
    database: Database
    inventory: Inventory
    limits: Limits
    author: Identity

    def submit(self, request: Submission) -> SubmissionRecord:
        """Queue the request, or return the job that it made before. Raises FilesMissing."""
        database, uploads = self.database, Uploads(self.database.home)
        if earlier := earlier_submission(database, self.author.name, request.key):
            return earlier
        self.limits.check_upload(sum(file.size for file in request.files.values()))
        self._check_room(request)
        missing = {name: file for name, file in request.files.items() if not uploads.has(file)}
        if missing:
            uploads.check_room(sum(file.size for file in missing.values()))
        if first := [missing[name].sha256 for name in _read_first(request) if name in missing]:
            raise FilesMissing(first)
        with scratch_folder(database.home) as scratch:
            uploads.lay_out(request.files, root := scratch.resolve() / "files")
            try:
                request, needs = self._checked(request, root)
            except OrchestratorError as error:
                error.cause = without_root(error.cause, root)
                error.remedy = without_root(error.remedy, root)
                raise
        if missing:
            raise FilesMissing([file.sha256 for file in missing.values()])
        with database.transaction():
            self._check_room(request)
            return add_submission(database, request, self.author.name, needs)

    def _check_room(self, request: Submission) -> None:
        if not earlier_submission(self.database, self.author.name, request.key, request.digest):
            authors = [row["author"] for row in unfinished_submissions(self.database)]
            self.limits.check_room(len(authors), authors.count(self.author.name))

    def _checked(self, request: Submission, root: Path) -> tuple[Submission, Needs]:
        """Return the request with each run under its id, since a name may come to mean another."""
        work = request.work
        if isinstance(work, RunWork):
            return request, self._run(request, work, root)
        work, needs = self._bench(work, root) if isinstance(work, BenchWork) else self._export(work)
        return request.model_copy(update={"work": work}), needs

    def _run(self, request: Submission, work: RunWork, root: Path) -> Needs:
        loaded = load_run(request, work, root, self.inventory, is_admin=self.author.is_admin)
        self.limits.check_budget(loaded, time.time())
        if isinstance(loaded, Campaign):
            loaded.webhook()  # A variable that is not set is found now.
        pools = {job.name: [pool.key for pool in job.pools] for job in jobs_of(loaded)}
        seconds = min(self.limits.seconds, estimates.of_work(self.database, loaded))
        kind: Kind = "campaign" if isinstance(loaded, Campaign) else "job"
        return Needs(kind, loaded.name, pools, seconds)

    def _bench(self, work: BenchWork, root: Path) -> tuple[BenchWork, Needs]:
        modules, names, pools = [], [], []
        for each in work.modules:
            if "/" in each:
                pools += self._pools_of_file(path := uploaded(each, root))
                modules.append(each)
                names.append(path.name)
            else:
                run, name = find_run_with_modules(self.database, each, self.author.name)
                pools += [pool_run.row["key"] for pool_run in run.pool_runs]
                modules.append(run.id)
                names.append(name)
        work = work.model_copy(update={"modules": tuple(modules)})
        options = load_bench(work, root)
        if cause := self.limits.why_too_long(options.budget_seconds):
            raise InputError(cause, "Ask for less time, or fewer repeats.")
        pools = self._named_pools(work.on) or pools or [self._default_pool()]
        name = f"bench {', '.join(names)}"[:100]
        seconds = estimates.START_AND_FINISH + options.budget_seconds
        return work, Needs("bench", name, {name: pools}, seconds, options.is_short)

    def _pools_of_file(self, path: Path) -> list[str]:
        """Check a file to time, and return the pools that it was tuned for."""
        try:
            if is_model_file(str(path)):
                checked_data_files(path)
                return []
            if not self.author.is_admin:
                raise native_code_refusal(str(path))
        except InvalidValue as refusal:
            raise InputError(refusal.cause, refusal.remedy) from None
        manifests = [read_manifest(path if path.is_dir() else path.parent)]
        return [str(each["pool"]) for each in (*manifests, *pool_folders(path).values()) if each]

    def _named_pools(self, names: Sequence[str]) -> list[str]:
        selector = DeviceSelector(self.inventory)
        return [device.key for name in names for device in selector.devices(name)[:1]]

    def _default_pool(self) -> str:
        keys = self.inventory.pool_keys
        if len(keys) != 1 and "local" not in keys:
            remedy = f"Name a pool or a device with --on: {', '.join(keys)}."
            raise InputError("the service has several pools", remedy)
        return keys[0] if len(keys) == 1 else "local"

    def _export(self, work: ExportWork) -> tuple[ExportWork, Needs]:
        check_export_options(work)
        run, job_name = find_run_with_modules(self.database, work.run, self.author.name)
        results = [result for _, result in results_of(run, work.on)]
        if not work.records_only:
            check_modules(run, results)
        kit = kit_name(job_name, work.name) if kit_format(work) else None
        name, pools = f"export {job_name}", [each.key for each in results if work.verify]
        needs = Needs("export", name, {name: pools}, estimates.START_AND_FINISH, is_short=True)
        return work.model_copy(update={"run": run.id, "name": kit}), needs


def _read_first(request: Submission) -> list[str]:
    """Return the files without which nothing can be checked. An empty one stands in for others."""
    names, work = list(request.documents), request.work
    if isinstance(work, RunWork) and not work.file.lower().endswith(MODEL_SUFFIXES):
        names.append(work.file)
    return names
