"""What a user asks of `bench`, checked before any device is touched."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.errors import InputError, quoted
from orchestrator.spec.job.settings import Measure
from orchestrator.spec.reader.durations import duration_option

SHORT_BENCH = "bench"

_LONGEST_SHORT_BENCH = 600
_GATE_SECONDS = 300
_MIN_REPEAT_MS = 200
# The shorter two timings are, the less drift comes between them.
_SHORT_MIN_REPEAT_MS = 10


@dataclass(frozen=True)
class BenchOptions:
    modules: Sequence[str]
    on: Sequence[str]
    inputs: Sequence[str]
    measure: Measure
    profile: bool
    max_slowdown: float | None
    """The gate's limit, as a share."""
    gate_seconds: float
    duration: float | None

    @property
    def budget_seconds(self) -> float:
        timing = len(self.modules) * self.measure.repeat * self.measure.min_repeat_ms / 1000
        gate = 0 if self.max_slowdown is None else self.gate_seconds
        return timing + gate + (self.duration or 0)

    @property
    def is_short(self) -> bool:
        """Whether the service's tuning jobs make way for it."""
        return self.budget_seconds <= _LONGEST_SHORT_BENCH

    @property
    def purpose(self) -> str:
        """What its leases and heartbeats are said to be for."""
        return SHORT_BENCH if self.is_short else f"long {SHORT_BENCH}"


def bench_options(
    modules: Sequence[str],
    *,
    on: Sequence[str] = (),
    inputs: Sequence[str] = (),
    repeat: int = 5,
    min_repeat_ms: int | None = None,
    profile: bool = False,
    max_slowdown: str | None = None,
    time: str | None = None,
    duration: str | None = None,
) -> BenchOptions:
    """Parse the options as users write them, or raise InputError."""
    is_gate = max_slowdown is not None
    if not modules:
        raise InputError("there is nothing to time", "Name a module or a model's file.")
    if is_gate and len(modules) != 2:
        cause = f"--max-slowdown compares two modules, not {len(modules)}"
        raise InputError(cause, "Write: orchestrate bench NEW OLD --max-slowdown 5%")
    if is_gate and duration is not None:
        remedy = "Run them one after the other. To limit the gate's time, write --time."
        raise InputError("--max-slowdown and --duration cannot be combined", remedy)
    if time is not None and not is_gate:
        raise InputError("--time limits only --max-slowdown", "For a long run, write --duration.")
    if min_repeat_ms is None:
        min_repeat_ms = _SHORT_MIN_REPEAT_MS if is_gate or duration else _MIN_REPEAT_MS
    return BenchOptions(
        modules if is_gate else list(dict.fromkeys(modules)),
        on,
        inputs,
        Measure(repeat=repeat, min_repeat_ms=min_repeat_ms),
        profile,
        None if max_slowdown is None else _share(max_slowdown),
        _GATE_SECONDS if time is None else duration_option("--time", time),
        None if duration is None else duration_option("--duration", duration),
    )


def _share(text: str) -> float:
    """Parse a percentage. A bare 0.5 could mean 0.5% or 50%, so the sign is needed."""
    if match := re.fullmatch(r"\s*\+?([0-9]{1,6}(?:\.[0-9]*)?|\.[0-9]+)\s*%\s*", text):
        return float(match[1]) / 100
    if text.strip() == "0":
        return 0
    cause = f"--max-slowdown: {quoted(text)} is not a percentage of 0% or more"
    raise InputError(cause, "Write it with its sign, like 5% or 2.5%.")
