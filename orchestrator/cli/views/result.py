"""Shows runs that have ended: one in full, or many in a list."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from orchestrator.cli.views import words
from orchestrator.cli.views.accuracy import accuracy_lines
from orchestrator.cli.views.baseline import baseline_remarks, footprints, verdict_lines
from orchestrator.cli.views.profile import TOP_ROWS, profile_view
from orchestrator.spec.inventory.ranges import MANY_DEVICES
from orchestrator.spec.job.dimensions import spell_sizes
from orchestrator.spec.reader.durations import format_duration
from orchestrator.store.comparisons import spell_speedup
from orchestrator.store.documents import PoolResult, RunDocument, reference_name
from orchestrator.store.results import DeviceTimes, VariantResult
from orchestrator.store.status import RunStatus


def run_view(
    run: RunDocument, *, with_errors: bool = True, with_paths: bool = True
) -> RenderableType:
    heading = Text.assemble((run.run, "bold"), " ", words.state(run.status))
    blocks: list[RenderableType] = [*verdict_lines(run), heading]
    for result in run.results:
        blocks += [Text(), *_pool(result)]
        if with_paths and result.module:
            blocks.append(words.unbroken(_where(result, Path(result.module))))
        if with_errors and result.error:
            blocks.append(words.unbroken(f"error: {result.error}", "red"))
    return Group(*blocks)


def runs_table(runs: Sequence[RunDocument]) -> Table:
    table = words.table("run", "pool", "status", ">trials", ">latency", ">started")
    for run in runs:
        for result in run.results:
            table.add_row(
                run.run,
                result.key,
                words.state(result.status),
                f"{result.trials.total:,}",
                latency(result),
                words.local_time(run.started_at),
            )
    return table


def latency(result: PoolResult) -> str:
    """Return a result's latency or its variants' range, marked if emulated or regressed."""
    marks = [("emulated", result.emulated), ("slower", result.regression)]
    remarks = "".join(f" ({word})" for word, applies in marks if applies and result.module)
    if len(result.variants) > 1:
        times = [variant.latency_ms for variant in result.variants]
        return f"{words.milliseconds(min(times))} to {words.milliseconds(max(times))}{remarks}"
    return words.milliseconds(result.latency_ms) + remarks


def _pool(result: PoolResult) -> Iterator[RenderableType]:
    trials, tasks = result.trials, result.tasks
    yield Text.assemble((result.key, "bold"), f": {result.target or result.status}")
    if tasks.total:
        yield Text(
            f"{result.tuner}: {trials.total:,} trials ({trials.valid:,} valid) in"
            f" {format_duration(round(result.tuning_seconds))};"
            f" records cover {tasks.tuned} of {tasks.total} tasks"
        )
    if not result.module:
        return
    if result.status != RunStatus.SUCCEEDED and result.measured_at:
        # A result that fails its accuracy gate is stored by the very run that it fails.
        which = "The" if result.accuracy and result.accuracy.blocks_export else "An earlier"
        yield Text(f"{which} result, of {words.local_time(result.measured_at)}:")
    for variant in result.variants:
        yield Text(f"{spell_sizes(variant.dimensions)} ({variant.selected})", "bold")
        yield from _comparison(variant)
        yield from accuracy_lines(variant.accuracy, reference_name(result))
        if variant.profile:
            yield profile_view(variant.profile, TOP_ROWS)
    if not result.variants:
        yield from _comparison(result)
        yield from accuracy_lines(result.accuracy, reference_name(result))
        if result.profile:
            yield profile_view(result.profile, TOP_ROWS)
    if result.verified:
        reference = reference_name(result)
        yield Text(f"Verified against {reference}: largest error {result.max_abs_error:.1e}.")
    if regression := result.regression:
        yield Text(
            f"Slower than the previous result by {regression.ratio - 1:.0%}"
            f" ({words.milliseconds(regression.previous_ms)} in {regression.previous_run},"
            " timed apart).",
            "yellow",
        )
    yield from baseline_remarks(result)
    yield from (Text(note, "yellow") for note in result.notes)


def _where(result: PoolResult, module: Path) -> str:
    if result.variants:
        return f"Modules and their weights: {module.parent}"
    return f"Module ({result.selected}): {module}"


def _comparison(figures: PoolResult | VariantResult) -> Iterator[RenderableType]:
    devices = figures.devices
    shown = [(device, "") for device in devices]
    if len(devices) > MANY_DEVICES:
        ranked = sorted(devices, key=lambda device: device.tuned_ms or device.untuned_ms)
        places = {"fastest": 0, "median": len(ranked) // 2, "slowest": -1}
        shown = [(ranked[place], f", {word}") for word, place in places.items()]
    yield _times(shown, len(devices))
    if figures.verdict:
        yield from _gain(figures, shown)
    yield from footprints(figures, [device for device, _ in shown])


def _gain(
    figures: PoolResult | VariantResult, shown: Sequence[tuple[DeviceTimes, str]]
) -> Iterator[Text]:
    legend = ", with its 95% interval" if figures.speedup_interval else ""
    yield Text.assemble(f"Speed-up{legend}: ", (spell_speedup(figures), "bold"))
    if len(figures.devices) > 1:
        yield from (Text(f"  on {each.name}: {spell_speedup(each)}") for each, _ in shown)


def _times(shown: Sequence[tuple[DeviceTimes, str]], device_count: int) -> Table:
    table = words.table("device", ">untuned", ">spread", ">tuned", ">spread", ">copy in", ">out")
    if device_count > len(shown):
        table.caption = f"Of {device_count} devices. `orchestrate report` lists each."
        table.caption_justify = "left"
    for device, remark in shown:
        cells = [device.name + remark + (" (emulated)" if device.emulated else "")]
        cells += _median_and_spread(device.untuned_ms, device.untuned_spread_ms)
        cells += _median_and_spread(device.tuned_ms, device.tuned_spread_ms)
        table.add_row(*cells, *map(words.milliseconds, (device.input_ms, device.output_ms)))
    return table


def _median_and_spread(median: float | None, spread: float | None) -> list[str]:
    return [words.milliseconds(median), f"{(spread or 0) / median:.0%}" if median else "-"]
