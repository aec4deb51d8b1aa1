"""Runs a job: plans its pools, finds the run to resume, and runs the job on each pool."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from orchestrator.errors import InputError, OrchestratorError, RunError, SeveralErrors
from orchestrator.models.variants import Variant, digest_of, prepare_variants
from orchestrator.runs.allocation import Allocation
from orchestrator.runs.context import RunContext, Stopped
from orchestrator.runs.job.accuracy_figures import GateNotPassed
from orchestrator.runs.job.build import WrongOutput
from orchestrator.runs.job.data_sets import with_data_sets
from orchestrator.runs.job.pool import run_pool
from orchestrator.runs.scheduler.executor import (
    ScheduledJob,
    hardware_of,
    run_concurrently,
)
from orchestrator.runs.scheduler.time_budget import Requirements
from orchestrator.runs.scratch import scratch_folder
from orchestrator.runs.session.availability import Preempted
from orchestrator.runs.session.plan import Plan, digest, plan_pool
from orchestrator.runs.session.probe_log import record_probes
from orchestrator.runs.session.request import PoolRequest, SessionOwner
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.job import Job, PoolSpec
from orchestrator.store.database import Database, DiskFullError
from orchestrator.store.pool_runs import PoolRunRecord
from orchestrator.store.runs import RunRecord, note_failed_start, resume_or_create
from orchestrator.store.status import RunStage, RunStatus


@dataclass(frozen=True)
class JobOutcome:
    run: RunRecord
    status: RunStatus
    errors: list[OrchestratorError]

    @property
    def was_preempted(self) -> bool:
        was_stopped = any(isinstance(error, Stopped) for error in self.errors)
        return not was_stopped and any(isinstance(error, Preempted) for error in self.errors)

    @property
    def exit_status(self) -> int:
        return exit_status_of(self.status, (error.exit_status for error in self.errors))


@dataclass(frozen=True)
class Sharing:
    """How a job shares runs with those of other users. The default is for one's own store."""

    checks_of: Callable[[Job], Sequence[object]] = lambda _: ()
    """Returns what else must be equal for two jobs to have one run."""
    waits_for_its_run: bool = False


@dataclass(frozen=True)
class JobRun:
    job: Job
    inventory: Inventory
    database: Database
    fresh: bool = False
    emulate: bool = False
    sharing: Sharing = Sharing()

    def run(self, context: RunContext, allocation: Allocation) -> JobOutcome:
        """Run the job. Raises if no pool can start, and returns later errors in the outcome."""
        with _full_disk_explained(self.database), ExitStack() as stack:
            scratch = stack.enter_context(scratch_folder(self.database.home))
            model_digest = None
            try:
                with context.heavy_work():
                    variants = prepare_variants(self.job, scratch, self.inventory)
                    model_digest = digest_of(variants)
                    variants = with_data_sets(self.job, variants, self.inventory, context)
                plans = self._plan(context, stack)
            except OrchestratorError as failure:
                if not all(map(self._is_emulated, self.job.pools)):
                    note_failed_start(self.database, self.job.name, model_digest, failure.cause)
                raise
            run = self._find_run(model_digest)
            while self.sharing.waits_for_its_run and run.lock.is_held:
                context.stop_if_asked()
                time.sleep(1)
            stack.enter_context(run.lock.held())
            run.begin(self.job.name)
            run.update(model_name=self.job.model.label)
            context = context.within(run.lock)
            context.say(f"run {run.id}")
            if deviation := variants[0].model.deviation:
                context.say(str(deviation))
            pool_jobs = [
                ScheduledJob(
                    partial(self._run_pool, run, pool_run, plan, variants, context),
                    _requirements_of(plan),
                    was_preempted=lambda error: isinstance(error, Preempted),
                )
                for pool_run, plan in zip(run.pool_runs, plans, strict=True)
            ]
            errors = [error for error in run_concurrently(pool_jobs, allocation) if error]
            status = overall_status([error.status for error in errors], len(pool_jobs))
            with suppress(DiskFullError):
                run.update(status=status)
            context.say(f"run {run.id} {status}")
            return JobOutcome(run, status, errors)

    def _request(self, pool: PoolSpec) -> PoolRequest:
        return PoolRequest.for_job(self.job, pool, self.inventory, self.emulate)

    def _plan(self, context: RunContext, stack: ExitStack) -> list[Plan | OrchestratorError]:
        record = partial(record_probes, self.database)

        def plan(pool: PoolSpec) -> Plan | OrchestratorError:
            try:
                planned = plan_pool(self._request(pool), context, record)
            except Stopped:
                raise
            except OrchestratorError as error:
                return error
            return stack.enter_context(closing(planned))

        with ThreadPoolExecutor(len(self.job.pools)) as threads:
            plans = list(threads.map(plan, self.job.pools))
        errors = [plan for plan in plans if isinstance(plan, OrchestratorError)]
        if len(errors) == len(plans) or any(isinstance(error, InputError) for error in errors):
            raise SeveralErrors(errors)
        return plans

    def _find_run(self, model_digest: str) -> RunRecord:
        job = self.job
        pools = [(pool.key, str(self._request(pool).declared_target)) for pool in job.pools]
        # Options at their defaults add nothing, so that a new one never orphans a stored run.
        graph = job.graph.model_dump(exclude_defaults=True)
        options = [*graph.items(), *self.sharing.checks_of(job)]
        return resume_or_create(
            self.database,
            digest([model_digest, job.tuning.tuner, pools, self.emulate, *options]),
            name=job.name,
            model=model_digest,
            tuner=job.tuning.tuner,
            keys=[pool.key for pool in job.pools],
            fresh=self.fresh,
            emulated={pool.key for pool in job.pools if self._is_emulated(pool)},
        )

    def _is_emulated(self, pool: PoolSpec) -> bool:
        devices = self.inventory.pool(pool.key)
        return self.emulate or any(getattr(device, "emulate", None) for device in devices)

    def _run_pool(
        self,
        run: RunRecord,
        pool_run: PoolRunRecord,
        plan: Plan | OrchestratorError,
        variants: Sequence[Variant],
        context: RunContext,
        allocation: Allocation,
    ) -> OrchestratorError | None:
        if len(self.job.pools) > 1:
            context = context.labelled(pool_run.folder.name)
        error = None
        try:
            if isinstance(plan, OrchestratorError):
                raise plan
            with _full_disk_explained(self.database):
                run.update(status=RunStatus.RUNNING)
                pool_run.update(status=RunStatus.RUNNING, error=None)
                owner = SessionOwner.for_run(pool_run, context, allocation)
                run_pool(self.job, variants, plan, pool_run, owner)
        except OrchestratorError as failure:
            error = failure
            context.log(f"error: {failure}")
        with suppress(DiskFullError):
            status = RunStatus(error.status) if error else RunStatus.SUCCEEDED
            # Only a new result clears the verdict on the stored module.
            has_result = error is None or isinstance(error, GateNotPassed)
            was_wrong = not has_result and bool(pool_run.row["gave_wrong_output"])
            is_wrong = was_wrong or isinstance(error, WrongOutput)
            pool_run.update(
                status=status,
                stage=RunStage.NONE,
                error=str(error) if error else None,
                gave_wrong_output=is_wrong,
            )
        return error


def _requirements_of(plan: Plan | OrchestratorError) -> Requirements:
    devices = plan.devices if isinstance(plan, Plan) else ()
    return Requirements(hardware_of(each.spec for each in devices))


def overall_status(unsuccessful: Sequence[str], total: int) -> RunStatus:
    """Return the status of `total` pools or jobs, given the statuses of those that fell short."""
    if RunStatus.INTERRUPTED in unsuccessful:
        return RunStatus.INTERRUPTED
    if not unsuccessful:
        return RunStatus.SUCCEEDED
    return RunStatus.FAILED if unsuccessful.count(RunStatus.FAILED) == total else RunStatus.PARTIAL


def exit_status_of(status: RunStatus, exit_statuses: Iterable[int]) -> int:
    """Return the command's exit status, given those of the pools or jobs that failed."""
    match status:
        case RunStatus.SUCCEEDED:
            return 0
        case RunStatus.PARTIAL:
            return RunError.exit_status
        case RunStatus.FAILED:
            return min(exit_statuses)
    return Stopped.exit_status


@contextmanager
def _full_disk_explained(database: Database) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(database.home) from error
        raise
