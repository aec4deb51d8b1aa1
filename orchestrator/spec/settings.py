"""A job's sections on how to tune, time and verify."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from orchestrator.spec.devices import LocalProgram, ToolchainName
from orchestrator.spec.fields import WHOLE, Duration, Seconds
from orchestrator.spec.model import Seed
from orchestrator.spec.refusal import Refusal
from orchestrator.spec.section import Section

TunerName = Literal["meta_schedule", "auto_scheduler"]
DEFAULT_TRIALS = 1000

Count = Annotated[int, Field(ge=1, le=1_000_000), WHOLE]
Milliseconds = Annotated[int, Field(ge=0, le=3_600_000), WHOLE]


def _available_tuner(written: object) -> object:
    if written == "autotvm":
        raise Refusal("autotvm is not supported yet", f"Use {' or '.join(get_args(TunerName))}.")
    return written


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
    device_wait: Duration = 1800
    """How long to wait when the pool has no device left, before stopping resumably."""

    @property
    def toolchain(self) -> ToolchainName:
        return "relax" if self.tuner == "meta_schedule" else "relay"

    @property
    def trial_budget(self) -> int | None:
        """None when only time ends the search."""
        return DEFAULT_TRIALS if self.trials is None and self.time is None else self.trials


class Runner(Section):
    """How candidates are timed while tuning."""

    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    """The longest time that one candidate may take. By default it is scaled to the task."""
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
