"""A job: one model, the pools to tune it for, and the budget."""

from typing import Annotated, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
)

from orchestrator.errors import InputError
from orchestrator.spec.devices import LocalProgram, ToolchainName
from orchestrator.spec.fields import WHOLE, Duration, Name, Seconds, TargetField
from orchestrator.spec.model import InputSpec, ModelSpec, Seed
from orchestrator.spec.refusal import Keys, Refusal, quoted, suggest
from orchestrator.spec.section import Section
from orchestrator.spec.source import Source

__all__ = [
    "InputSpec",
    "Job",
    "Measure",
    "ModelSpec",
    "PoolSpec",
    "Runner",
    "TunerName",
    "Tuning",
    "Verify",
]

TunerName = Literal["meta_schedule", "auto_scheduler"]
DEFAULT_TRIALS = 1000

Count = Annotated[int, Field(ge=1, le=1_000_000), WHOLE]
Milliseconds = Annotated[int, Field(ge=0, le=3_600_000), WHOLE]


def _available_tuner(written: object) -> object:
    if written == "autotvm":
        raise Refusal("autotvm is not supported yet", f"Use {' or '.join(get_args(TunerName))}.")
    return written


def _known_pool(key: str, info: ValidationInfo) -> str:
    known = info.context.pool_keys if info.context else None
    if known is not None and key not in known:
        remedy = f"{suggest(key, known)} Another inventory is chosen with --devices FILE."
        raise Refusal(f"no device in the inventory has the key {quoted(key)}", remedy)
    return key


class PoolSpec(Section):
    key: Annotated[Name, AfterValidator(_known_pool)]
    """A key of the inventory's devices."""
    target: TargetField | None = None
    """This pool's target, in place of the job's."""


def _pools(written: object) -> object:
    entries = written if isinstance(written, list | tuple) else [written]
    return [{"key": entry} if isinstance(entry, str) else entry for entry in entries]


Pools = Annotated[
    tuple[PoolSpec, ...],
    BeforeValidator(_pools, json_schema_input_type=Name | PoolSpec | list[Name | PoolSpec]),
]


class Tuning(Section):
    """The search and its budget."""

    tuner: Annotated[TunerName, BeforeValidator(_available_tuner)] = "meta_schedule"
    """meta_schedule runs under TVM 0.27, and auto_scheduler under TVM 0.19."""
    trials: Annotated[int, Field(ge=0, le=100_000_000), WHOLE] | None = None
    """Candidates to measure for each pool. 0 builds from stored records."""
    time: Duration | None = None
    """The longest time to tune for, such as 8h."""
    builder: Literal["default", "ndk"] | None = None
    """How modules are linked. By default it follows the target."""
    compiler: LocalProgram | None = None
    """The compiler that links modules: a program's name, a path, or an NDK's folder."""
    seed: Seed = 0
    """Seeds the search."""

    @property
    def toolchain(self) -> ToolchainName:
        return "relax" if self.tuner == "meta_schedule" else "relay"

    @property
    def trial_budget(self) -> int | None:
        """None when only time ends the search."""
        return DEFAULT_TRIALS if self.trials is None and self.time is None else self.trials


class Runner(Section):
    """How candidates are timed while tuning."""

    timeout: Annotated[Seconds, Field(gt=0)] = 30
    """The longest time that one candidate may take."""
    number: Count = 1
    """Runs that are averaged into one timing."""
    repeat: Count | None = None
    """Timings of each candidate."""
    min_repeat_ms: Milliseconds | None = None
    """Raises `number` until one timing lasts this long."""
    enable_cpu_cache_flush: bool = False
    """Flush the CPU's caches before each timing."""
    cooldown_interval: Seconds = 0
    """A pause after each candidate."""


class Measure(Section):
    """How the finished module is timed."""

    repeat: Count = 5
    """Timings of each module."""
    min_repeat_ms: Milliseconds = 200
    """The least time that one timing lasts."""


class Verify(Section):
    """How close the outputs must be to the reference."""

    rtol: Annotated[float, Field(ge=0, lt=1)] = 1e-3
    """The error allowed, as a share of each element."""
    atol: Annotated[float, Field(ge=0, lt=1)] = 1e-4
    """A further error allowed, as a share of the output's scale."""


class Job(Section):
    """A model to tune, verify and measure on pools of devices."""

    name: Name
    """What the job is called in results. By default, the file's name."""
    model: ModelSpec
    target: TargetField | None = None
    """The target of pools that name none. By default it is probed."""
    pools: Pools = Field(default="local", validation_alias="devices", validate_default=True)  # type: ignore[assignment]
    """A key of the inventory, or a list of keys or of {key, target}."""
    tuning: Tuning = Tuning()
    runner: Runner = Runner()
    measure: Measure = Measure()
    verify: Verify = Verify()

    _source: Source | None = PrivateAttr(default=None)

    @field_validator("pools")
    @classmethod
    def _fill_targets(cls, pools: Pools, info: ValidationInfo) -> Pools:
        if not pools:
            raise Refusal("the list is empty", "Name at least one key of the inventory.")
        target = info.data.get("target")
        filled = [pool.model_copy(update={"target": pool.target or target}) for pool in pools]
        for index, pool in enumerate(filled):
            if pool in filled[:index]:
                remedy = "Remove one, or give them different targets."
                raise Refusal(f"the pool {quoted(pool.key)} is listed twice", remedy, at=(index,))
        return tuple(filled)

    def error_at(self, keys: Keys, cause: str, remedy: str = "") -> InputError:
        """An error on the line of the nearest of these keys that the job's file has."""
        if self._source is None:
            return InputError(cause, remedy)
        return self._source.error_at(keys, cause, remedy)

    def with_overrides(
        self, trials: int | None = None, time: float | str | None = None, tuner: str | None = None
    ) -> "Job":
        """The job with the command line's options in place of the file's."""
        options = {"trials": trials, "time": time, "tuner": tuner}
        given = {key: value for key, value in options.items() if value is not None}
        return self.model_copy(update={"tuning": Tuning(**{**dict(self.tuning), **given})})
