"""`orchestrate bench`: time built modules and model files on devices."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.options import DevicesOption, EmulateOption, JsonOption, ServerOption
from orchestrator.cli.output import console, print_json
from orchestrator.errors import InputError, OrchestratorError, error_with_status

if TYPE_CHECKING:
    from orchestrator.runs.bench.options import BenchOptions
    from orchestrator.store.results import Document

Measure = Callable[[], tuple["Document", OrchestratorError | None]]
"""Returns the document, and the error that ended a long run early, if any."""

_GATE, _LONG_RUN = "A gate for CI: bench NEW OLD", "A long run"
# The gate keeps 1 for a confirmed slowdown.
_SLOWER, _OTHER_FAILURE = 1, 4


def bench(
    modules: Annotated[
        list[str],
        typer.Argument(
            metavar="MODULE...",
            help="A .so or .tar, an export's folder, a run, or an .onnx or .tflite file.",
        ),
    ],
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A pool or a device. Repeat it for several."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="NAME=FILE|SHAPE",
            help="An input's value, or its open shape, as in x=1x3x224x224. Default: random.",
        ),
    ] = None,
    profile: Annotated[bool, typer.Option("--profile", help="Time each layer too.")] = False,
    repeat: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="The least number of rounds.")
    ] = 5,
    min_repeat_ms: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=3_600_000,
            metavar="MS",
            help="The least time of one timing. Default: 200, or 10 in a gate or a long run.",
        ),
    ] = None,
    max_slowdown: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="Exit 1 if NEW is confirmed to be slower than OLD by more, as in 5%.",
            rich_help_panel=_GATE,
        ),
    ] = None,
    same_outputs: Annotated[
        bool,
        typer.Option(
            "--same-outputs", help="Exit 4 unless the outputs agree.", rich_help_panel=_GATE
        ),
    ] = False,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="T", help="When to leave a pair undecided. Default: 5m.", rich_help_panel=_GATE
        ),
    ] = None,
    summary: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The Markdown. Default: bench-summary.md.", rich_help_panel=_GATE
        ),
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="Run this long, as in 10m, and plot latency, temperature and clock.",
            rich_help_panel=_LONG_RUN,
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The HTML. Default: bench-plot.html.", rich_help_panel=_LONG_RUN
        ),
    ] = None,
    devices: DevicesOption = None,
    emulate: EmulateOption = False,
    server: ServerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time built modules and model files on devices and compare them, without tuning."""
    from orchestrator.runs.bench.options import bench_options

    for option, is_given, needed, value in (
        ("--summary", summary, "--max-slowdown", max_slowdown),
        ("--same-outputs", same_outputs, "--max-slowdown", max_slowdown),
        ("--plot", plot, "--duration", duration),
    ):
        if is_given and value is None:
            raise InputError(f"{option} goes with {needed}", "Add that, or leave it out.")
    written: dict[str, Any] = {
        "on": on or (),
        "inputs": inputs or (),
        "repeat": repeat,
        "min_repeat_ms": min_repeat_ms,
        "profile": profile,
        "max_slowdown": max_slowdown,
        "time": time,
        "duration": duration,
    }
    options = bench_options(modules, **written)
    measure: Measure = partial(_measure, options, devices, emulate)
    if server:
        if emulate or devices:
            remedy = "Name one of its pools with --on, or leave out --server and its variable."
            raise InputError("the service uses its own devices, without an emulator", remedy)
        measure = partial(_measure_on, server, modules, written)
    if options.max_slowdown is not None:
        _gate(measure, summary, same_outputs, as_json)
    elif options.duration:
        _long_run(measure, plot, as_json)
    else:
        _show(measure()[0], as_json)


def _gate(measure: Measure, summary: Path | None, same_outputs: bool, as_json: bool) -> None:
    from orchestrator.cli.bench_files import summary_file, write_summary
    from orchestrator.runs.bench.slowdown import GateVerdict
    from orchestrator.store.status import RunStatus
    from orchestrator.web.report.gate_summary import failure_summary, gate_summary

    file = summary_file(summary)
    file.check()
    try:
        document, _ = measure()
    except OrchestratorError as error:
        write_summary(file, failure_summary(str(error)))
        if error.exit_status == _SLOWER:
            error.exit_status = _OTHER_FAILURE
        raise
    gate = document["gate"]
    is_wrong = same_outputs and not all(each["outputs"]["agree"] for each in gate["comparisons"])
    if is_wrong:
        document["status"] = RunStatus.FAILED
        document["notes"].append("The gate fails, since --same-outputs needs outputs that agree.")
    _show(document, as_json)
    write_summary(file, gate_summary(document))
    if gate["verdict"] == GateVerdict.SLOWER:
        raise typer.Exit(_SLOWER)
    if is_wrong:
        raise typer.Exit(_OTHER_FAILURE)


def _long_run(measure: Measure, plot: Path | None, as_json: bool) -> None:
    from orchestrator.cli.bench_files import plot_file
    from orchestrator.web.report.sustained_plot import sustained_plot

    file = plot_file(plot)
    file.check()
    document, error = measure()
    _show(document, as_json)
    if document["sustained"]:
        file.write(sustained_plot(document))
    if error:
        raise error


def _measure(
    options: "BenchOptions", devices: Path | None, emulate: bool
) -> tuple["Document", OrchestratorError | None]:
    from orchestrator.cli.session import module_command
    from orchestrator.runs.bench.run import Bench

    with module_command(options.purpose, devices, emulate) as (selector, owner, scratch):
        work = Bench(options, selector, owner, scratch)
        return work.run(), work.error


def _measure_on(
    server: str, modules: list[str], written: dict[str, Any]
) -> tuple["Document", OrchestratorError | None]:
    from orchestrator.cli.remote import connect

    with connect(server) as client:
        document = client.bench(*modules, **written)
    if "error" not in document:
        return document, None
    return document, error_with_status(document["submission"]["exit_status"], document["error"])


def _show(document: "Document", as_json: bool) -> None:
    from orchestrator.cli.views.bench import bench_view

    if as_json:
        print_json(document)
    else:
        console.print(bench_view(document), crop=False)
