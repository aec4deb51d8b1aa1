"""The result of one pool's run: what is stored, and what `--json`, manifests and pages show.

The field names are JSON keys in stores, in manifests and in the web API, so they never change.
docs/results.md explains each field.
"""

from dataclasses import dataclass, field, is_dataclass
from enum import StrEnum
from typing import Any, Literal, Protocol, Self

from orchestrator.ratios import Interval, Ratio, Verdict
from orchestrator.store.accuracy import Accuracy
from orchestrator.store.baselines import BaselineTimes, Footprint
from orchestrator.store.profiles import Profile

Document = dict[str, Any]
"""A JSON object."""
ModuleKind = Literal["tuned", "untuned"]
Schedule = Literal["tuned", "default", "unused"]


class JsonModel:
    """The base of a dataclass that is stored or printed as JSON."""

    def as_json(self) -> Document:
        """Return the fields as a JSON object, in JSON's own types."""
        return _fields_as_json(self)


class HasSpeedup(Protocol):
    """Anything that has a speed-up, with its interval and its verdict."""

    @property
    def speedup(self) -> float | None: ...
    @property
    def speedup_interval(self) -> Interval | None: ...
    @property
    def verdict(self) -> Verdict | None: ...


@dataclass(frozen=True)
class Speedup(JsonModel):
    """A ratio as documents give it. Every field is None if there was nothing to compare."""

    speedup: float | None
    speedup_interval: Interval | None
    verdict: Verdict | None

    @classmethod
    def of(cls, ratio: Ratio | None) -> Self:
        """Convert a ratio. Only a ratio of paired times gets an interval."""
        if ratio is None:
            return cls(None, None, None)
        return cls(ratio.value, ratio.interval if ratio.is_paired else None, ratio.verdict)


@dataclass(frozen=True)
class TaskCounts(JsonModel):
    """How many tasks a model has, and how many of them have a record."""

    total: int
    tuned: int


@dataclass(frozen=True)
class Regression(JsonModel):
    """The previous result, and the ratio by which the latency has grown since."""

    previous_run: str
    previous_ms: float
    ratio: float


@dataclass(frozen=True)
class Conversion(JsonModel):
    """How far a model that was converted to another precision is from the original."""

    precision: str
    samples: int
    relative_error: float
    max_abs_error: float
    top1_agreement: float | None
    other_shapes: int


@dataclass(frozen=True)
class DeviceTimes(Footprint, JsonModel):
    """The times of both modules on one device, the selected one's footprint, and the baselines."""

    name: str
    emulated: bool
    untuned_ms: float
    untuned_spread_ms: float
    tuned_ms: float | None
    tuned_spread_ms: float | None
    speedup: float | None
    speedup_interval: Interval | None
    verdict: Verdict | None
    rounds: int | None
    input_ms: float | None = None
    output_ms: float | None = None
    baselines: list[BaselineTimes] = field(default_factory=list)
    no_baseline: str | None = None
    """Why a baseline is missing, and what to do about it. None if the job asked for none."""

    def ms_of(self, kind: ModuleKind | None) -> float:
        """Return the median time of the tuned or of the untuned module."""
        return self.tuned_ms if kind == "tuned" and self.tuned_ms else self.untuned_ms

    def as_json(self) -> Document:
        """Return the JSON object, without the copy times if an early release did not take them."""
        document = {"name": self.name} | super().as_json()
        return without_nulls(document, "input_ms", "output_ms")


@dataclass(frozen=True)
class Figures(JsonModel):
    """What was measured and verified of one model at one combination of sizes."""

    selected: ModuleKind
    latency_ms: float
    latency_interval_ms: Interval | None
    speedup: float | None
    speedup_interval: Interval | None
    verdict: Verdict | None
    tasks: TaskCounts
    verified: bool | None
    reference: str
    max_abs_error: float
    devices: list[DeviceTimes]
    regression: Regression | None
    conversion: Conversion | None = field(default=None, kw_only=True)
    accuracy: Accuracy | None = field(default=None, kw_only=True)
    profile: Profile | None = field(default=None, kw_only=True)

    def as_json(self) -> Document:
        """Return the JSON object, without the parts that the job did not ask for."""
        return without_nulls(super().as_json(), "conversion", "accuracy", "profile")


@dataclass(frozen=True)
class VariantResult(Figures):
    """The figures and the module of one variant."""

    dimensions: dict[str, int]
    module: str

    def as_json(self) -> Document:
        """Return the JSON object, with the dimensions first."""
        return {"dimensions": self.dimensions, **super().as_json()}


@dataclass(frozen=True)
class Origin:
    """The run and pool that measured a record. Both are None for an imported record."""

    run: str | None
    pool: str | None


@dataclass(frozen=True)
class TaskSummary:
    """One task of a pool's run. `trials` counts only the trials that this run measured."""

    workload: str
    name: str
    calls: int
    trials: int
    best_ms: float | None
    """The time of one call with the tuned module's record, or with the best record so far."""
    gflops: float | None
    reused_from: Origin | None = None
    """Where that record is from, unless this run measured it."""
    fingerprint: str | None = None
    schedule: Schedule | None = None
    """What the selected module has: the record, the default, or no kernel of this task."""
    share: float | None = None
    """The share of the selected module's latency that all of the task's calls take."""
    module_ms: float | None = None
    """That share as a time."""


@dataclass(frozen=True)
class StoredResult(Figures):
    """A row of the `results` table. With variants, its own module and times are the first's.

    Paths are relative to the folder of the pool's run, so that the store can be moved.
    """

    module: str
    manifest: str
    notes: list[str]
    measured_at: str
    variants: list[VariantResult] = field(default_factory=list)
    winners: dict[str, str] | None = None
    """The fingerprint of the tuned module's record for each workload. Early releases have None."""
    task_table: list[TaskSummary] | None = None
    """The tasks as they stood when the result was stored. Early releases have None."""

    @property
    def each_variant(self) -> list[Figures]:
        """The figures of each variant, or the result's own if it has no variants."""
        return [*self.variants] or [self]

    def as_json(self) -> Document:
        """Return the JSON object that the store holds, which has no empty `variants`."""
        document = super().as_json() | ({} if self.variants else {"variants": None})
        return without_nulls(document, "variants", "winners", "task_table")

    def as_manifest_fields(self) -> Document:
        """Return the figures that a manifest gives, without what only the store can use."""
        private = ("module", "manifest", "winners", "task_table", "profile")
        return {key: value for key, value in self.as_json().items() if key not in private}


def without_nulls(document: Document, *keys: str) -> Document:
    """Return the object without those of these keys whose value is null."""
    return {key: value for key, value in document.items() if value is not None or key not in keys}


def _fields_as_json(instance: object) -> Document:
    return {name: _as_json(value) for name, value in vars(instance).items()}


def _as_json(value: object) -> object:
    if isinstance(value, JsonModel):
        return value.as_json()
    if isinstance(value, list | tuple):
        # Single timings are most of a result, so they are spared a call each.
        return [each if type(each) is float else _as_json(each) for each in value]
    if isinstance(value, StrEnum):
        return value.value
    return _fields_as_json(value) if is_dataclass(value) else value
