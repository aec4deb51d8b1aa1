"""Formats figures and times for pages and reports."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from orchestrator.ratios import NO_DIFFERENCE, Verdict
from orchestrator.store.accuracy import spell_share
from orchestrator.store.comparisons import spell_ratio
from orchestrator.store.outlines import AgainstBaseline
from orchestrator.store.profiles import Profile, ProfileRow
from orchestrator.store.results import TaskSummary
from orchestrator.store.run_lock import Cancellation
from orchestrator.store.status import RunStage

NOTHING = "\N{EN DASH}"
TIMES = "\N{MULTIPLICATION SIGN}"

_STAGES: dict[str, str] = {
    RunStage.IMPORTING: "importing the model",
    RunStage.STARTING: "getting devices",
    RunStage.BASELINE: "building the untuned module",
    RunStage.BUILDING: "building the tuned module",
    "accuracy": "running the samples",
}
_MOST_LISTED = 4
_LONGEST_NAME = 44


def stage(name: str) -> str:
    """Describe a stage of a pool's run."""
    return _STAGES.get(name, name)


def cancelled(request: Cancellation) -> str:
    author = f" by {request.by}" if request.by else ""
    return f"Cancelled{author}, {moment(request.at)}"


def figure(value: float | None) -> str:
    """Return a number to three significant digits."""
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if value >= 999.5 else f"{value:#.3g}".rstrip(".")


def milliseconds(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{figure(1000 * value)} \N{MICRO SIGN}s" if value < 0.1 else f"{figure(value)} ms"


def size(count: float | None) -> str:
    """Return a number of bytes in decimal units."""
    if count is None:
        return NOTHING
    for unit, name in (1e9, "GB"), (1e6, "MB"), (1e3, "kB"):
        if count >= 0.9995 * unit:
            return f"{figure(count / unit)} {name}"
    return f"{count:.0f} B"


def share(value: float | None) -> str:
    return NOTHING if value is None else spell_share(value)


def outcome(against: AgainstBaseline) -> str:
    """Return how a module compares with its baseline, as a factor of at least 1."""
    if against.verdict == NO_DIFFERENCE:
        return NO_DIFFERENCE
    return f"{ratio(max(against.speedup, 1 / against.speedup))} {against.verdict}"


def verdict_counts(counts: Mapping[str, int]) -> str:
    """Return how many results are faster than their baselines, slower, and neither."""
    labels = {"faster": "faster", "slower": "slower", NO_DIFFERENCE: "level"}
    return ", ".join(f"{counts[each]} {word}" for each, word in labels.items() if each in counts)


def of_peak(row: ProfileRow) -> str:
    return NOTHING if row.of_peak is None else f"{percent(row.of_peak)} of {row.bound}"


def profile_sentences(profile: Profile) -> Iterator[str]:
    """Yield how a profile was taken, how well it adds up, and the peaks that it is judged by."""
    if profile.rows:
        how = "each by itself" if profile.method == "alone" else "inside whole runs"
        whole = f", of the module's {milliseconds(profile.whole_ms)}" if profile.whole_ms else ""
        total = milliseconds(profile.kernels_ms)
        yield f"Timed {how} on {profile.device}, the layers add up to {total}{whole}."
    if rival := profile.baseline:
        rest = milliseconds(sum(node.ms for node in rival.unmatched))
        unmatched = f", with {rest} that belongs to no layer" if rival.unmatched else ""
        yield f"{rival.runtime}'s own profiler gives {milliseconds(rival.nodes_ms)}{unmatched}."
    if peaks := profile.peaks:
        rates = [f"{figure(rate)} GFLOP/s in {dtype}" for dtype, rate in peaks.gflops.items()]
        rates.append(f"{figure(peaks.memory_gb_per_second)} GB/s from memory")
        yield (
            f"The device's measured peaks on {counted(peaks.threads, 'thread')} are"
            f" {', '.join(rates)} and {figure(peaks.cache_gb_per_second)} GB/s from cache."
        )
    yield from profile.notes


def listed(names: Sequence[str]) -> str:
    """Return names as a list in a sentence, with a count in place of most of a long one."""
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def shortened(name: str) -> str:
    """Cut the middle out of a long layer name, since its two ends tell it from the others."""
    half = _LONGEST_NAME // 2
    return (
        f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}" if len(name) > 2 * half + 1 else name
    )


def ratio(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.2f}{TIMES}"


def ratio_or_verdict(value: float | None, verdict: Verdict | None) -> str:
    """Return a ratio, or in its place that there is no measurable difference."""
    return NOTHING if verdict is None else spell_ratio(value, verdict, TIMES)


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def schedule(task: TaskSummary) -> str:
    """Describe which kind of schedule the module was built with for a task."""
    labels = {"tuned": "the record", "default": "default schedule", "unused": "not in the module"}
    return labels[task.schedule] if task.schedule else NOTHING


def reuse(task: TaskSummary) -> str:
    """Return where a task's record is from, or nothing if the run measured it itself."""
    if not (origin := task.reused_from):
        return ""
    return (
        f"reused from {origin.run} on {origin.pool}"
        if origin.run
        else "reused from an imported log"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 90:
        return f"{seconds:.1f} s" if 0 < seconds < 10 else f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return " ".join(f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count)


def ago(at: float | None) -> str:
    if at is None:
        return "never"
    seconds = time.time() - at
    return "just now" if seconds < 10 else f"{duration(seconds)} ago"


def expected_start(at: str) -> str:
    seconds = datetime.fromisoformat(at).timestamp() - time.time()
    return "within a minute" if seconds < 60 else f"in about {duration(seconds)}, at {moment(at)}"


def clock(at: float) -> str:
    return time.strftime("%H:%M", time.localtime(at))


def moment(at: float | str, *, to_the_second: bool = False) -> str:
    """Return an epoch or ISO time with its date, so that it stays clear in a saved report."""
    seconds = datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at
    return time.strftime(
        "%b %d %H:%M:%S" if to_the_second else "%b %d %H:%M", time.localtime(seconds)
    )


def natural_order(name: str) -> list[str | int]:
    """Return a sort key that puts pi-2 before pi-10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split("([0-9]+)", name))]
