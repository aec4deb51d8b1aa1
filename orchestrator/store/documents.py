"""Describes a run as it stands: the document that `--json`, the web API and the views share."""

import sqlite3
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated

from pydantic import WithJsonSchema

from orchestrator import SCHEMA_VERSION
from orchestrator.ratios import Interval, Verdict
from orchestrator.store.accuracy import Accuracy
from orchestrator.store.database import Database
from orchestrator.store.devices import StateChange, states_in, waits_for_a_device
from orchestrator.store.pool_runs import PoolRunRecord, TaskProgress, fastest_templates
from orchestrator.store.profiles import Profile
from orchestrator.store.results import (
    Conversion,
    DeviceTimes,
    Document,
    JsonModel,
    ModuleKind,
    Regression,
    StoredResult,
    TaskCounts,
    VariantResult,
    without_nulls,
)
from orchestrator.store.runs import RunRecord
from orchestrator.store.status import UNFINISHED, RunStage, RunStatus, effective_status

# These say how the web API's schema gives each type.
Status = Annotated[
    RunStatus,
    WithJsonSchema({"type": "string", "enum": list(map(str, RunStatus)), "title": "Status"}),
]
_Stage = Annotated[RunStage, WithJsonSchema({"type": "string", "title": "Stage"})]
_Seconds = Annotated[int, WithJsonSchema({"type": "number"})]

_REFERENCES = {
    "onnxruntime": "ONNX Runtime",
    "litert": "LiteRT",
    "pytorch": "PyTorch",
    "unoptimised build": "an unoptimised build",
}


@dataclass(frozen=True)
class Trials(JsonModel):
    """The trials that a pool's run has measured, and its budget."""

    total: int
    valid: int
    retried: int
    budget: int | None


@dataclass(frozen=True)
class Progress(JsonModel):
    """How far a pool's run has come."""

    stage: _Stage
    seconds_left: _Seconds | None
    estimated_ms: float | None
    tasks: list[TaskProgress]
    devices: list[StateChange]


@dataclass(frozen=True, kw_only=True)
class PoolResult(JsonModel):
    """The status of one pool's run, with the figures of its latest result if it has one."""

    key: str
    tuner: str
    target: str | None
    emulated: bool
    status: Status
    error: str | None
    trials: Trials
    tasks: TaskCounts
    tuning_seconds: float
    module: str | None
    manifest: str | None
    selected: ModuleKind | None
    speedup: float | None
    speedup_interval: Interval | None
    verdict: Verdict | None
    verified: bool | None
    reference: str | None
    max_abs_error: float | None
    devices: list[DeviceTimes]
    regression: Regression | None
    notes: list[str]
    variants: list[VariantResult]
    conversion: Conversion | None = None
    accuracy: Accuracy | None = None
    profile: Profile | None = None
    latency_ms: float | None = None
    latency_interval_ms: Interval | None = None
    measured_at: str | None = None
    progress: Progress | None

    def as_json(self) -> Document:
        """Return the JSON object, which has a latency only if there is a module."""
        optional = () if self.module else ("latency_ms", "latency_interval_ms", "measured_at")
        return without_nulls(super().as_json(), *optional)


@dataclass(frozen=True)
class RunDocument(JsonModel):
    """A run, with a result for each of its pools."""

    schema_version: int = field(default=SCHEMA_VERSION, kw_only=True)
    run: str
    name: str
    status: Status
    started_at: str
    results: list[PoolResult]


def run_document(run: RunRecord, *, is_abandoned: bool = False) -> RunDocument:
    """Describe a run. A process that holds the run and is about to exit passes `is_abandoned`."""
    # The lock comes first, or a run that ends between the two reads would seem interrupted.
    is_running = run.lock.is_held and not is_abandoned
    row = run.row
    return RunDocument(
        run=run.id,
        name=row["name"],
        status=effective_status(row["status"], is_running),
        started_at=timestamp(row["started_at"]),
        results=[_pool_result(each, row["tuner"], is_running) for each in run.pool_runs],
    )


def timestamp(seconds: float) -> str:
    """Return a time since the epoch as documents give it: ISO 8601 in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def reference_name(result: PoolResult) -> str:
    """Return the display name of the reference that a result was verified against."""
    reference = str(result.reference)
    return _REFERENCES.get(reference, reference)


def seconds_left(database: Database, row: sqlite3.Row, trials: int) -> int | None:
    """Estimate the tuning time left to a row of `parts`, if it is tuning and has a device."""
    if row["stage"] != RunStage.TUNING or waits_for_a_device(database, row["run"], row["position"]):
        return None
    limits: list[float] = []
    if row["tuning_ends_at"] is not None:
        limits.append(row["tuning_ends_at"] - time.time())
    if row["trial_budget"] is not None and trials:
        limits.append((row["trial_budget"] - trials) * row["tuning_seconds"] / trials)
    return max(0, round(min(limits))) if limits else None


def _pool_result(pool_run: PoolRunRecord, tuner: str, is_running: bool) -> PoolResult:
    row, counts = pool_run.row, pool_run.trial_counts()
    status = effective_status(row["status"], is_running)
    tasks = pool_run.task_progress(only_own=status not in UNFINISHED)
    times = {task.workload: task.weight * task.best_seconds for task in tasks if task.best_seconds}
    progress = None
    if status in UNFINISHED:
        progress = Progress(
            stage=RunStage(row["stage"]),
            seconds_left=seconds_left(pool_run.database, row, counts.total),
            estimated_ms=_estimate_ms(pool_run, times) if len(times) == len(tasks) > 0 else None,
            tasks=tasks,
            devices=states_in(pool_run),
        )
    result = PoolResult(
        key=row["key"],
        tuner=tuner,
        target=row["target"],
        emulated=bool(row["emulated"]),
        status=status,
        error=row["error"],
        trials=Trials(counts.total, counts.valid, counts.retried, row["trial_budget"]),
        tasks=TaskCounts(len(tasks), len(times)),
        tuning_seconds=round(row["tuning_seconds"], 1),
        module=None,
        manifest=None,
        selected=None,
        speedup=None,
        speedup_interval=None,
        verdict=None,
        verified=None,
        reference=None,
        max_abs_error=None,
        devices=[],
        regression=None,
        notes=[],
        variants=[],
        progress=progress,
    )
    if stored := pool_run.result():
        result = _with_figures(result, stored, pool_run)
    return replace(result, verified=False) if row["gave_wrong_output"] else result


def _with_figures(result: PoolResult, stored: StoredResult, pool_run: PoolRunRecord) -> PoolResult:
    folder = pool_run.folder
    return replace(
        result,
        tasks=stored.tasks,
        module=str(folder / stored.module),
        manifest=str(folder / stored.manifest),
        selected=stored.selected,
        speedup=stored.speedup,
        speedup_interval=stored.speedup_interval,
        verdict=stored.verdict,
        verified=stored.verified,
        reference=stored.reference,
        max_abs_error=stored.max_abs_error,
        devices=stored.devices,
        regression=stored.regression,
        conversion=stored.conversion,
        accuracy=stored.accuracy,
        profile=stored.profile,
        notes=stored.notes,
        variants=[replace(each, module=str(folder / each.module)) for each in stored.variants],
        latency_ms=stored.latency_ms,
        latency_interval_ms=stored.latency_interval_ms,
        measured_at=stored.measured_at,
    )


def _estimate_ms(pool_run: PoolRunRecord, times: dict[str, float]) -> float:
    return 1000 * sum(fastest_templates(times, pool_run.operators()).values())
