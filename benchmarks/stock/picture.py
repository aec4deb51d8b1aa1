"""Draws latency against wall time, one panel for each tuner."""

from pathlib import Path
from statistics import median

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.stock.report import Report

_STYLES = {
    "stock": ("stock TVM", "#d55e00", "s"),
    "warm": ("stock with warm workers", "#e69f00", "^"),
    "product": ("orchestrate, empty store", "#0072b2", "o"),
}


def draw(report: Report, path: Path) -> None:
    tuners = report["tuners"]
    figure = Figure(figsize=(max(7, 5 * len(tuners)), 4.4), layout="constrained")
    panels = figure.subplots(1, len(tuners), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (tuner, figures) in zip(panels, tuners.items(), strict=True):
        _draw_panel(panel, figures["seeds"], report["onnxruntime_ms"])
        panel.set_title(tuner)
    panels[0].set_ylabel("end-to-end latency (ms)")
    panels[0].set_ylim(bottom=0)
    handles, labels = panels[0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    # The same figures then give the same file.
    with rc_context({"svg.hashsalt": "curves"}):
        figure.savefig(path, metadata={"Date": None})


def _draw_panel(panel: Axes, seeds: list[Report], onnxruntime_ms: float) -> None:
    for flow, (label, colour, marker) in _STYLES.items():
        for seed in seeds:
            points = seed["curves"][flow]
            panel.plot(
                [point["seconds"] for point in points],
                [point["latency_ms"] for point in points],
                drawstyle="steps-post",
                label=label,
                color=colour,
                marker=marker,
                markersize=4,
                linewidth=1.2,
                alpha=0.8,
            )
    goal = median(seed["stock_final_ms"] for seed in seeds)
    panel.axhline(goal, color="grey", linestyle=":", label="stock's final, median of seeds")
    panel.axhline(onnxruntime_ms, color="black", linestyle="--", linewidth=1, label="ONNX Runtime")
    panel.set_xscale("log")
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.set_xlabel("wall time (s), one line for each seed")
    panel.grid(alpha=0.25)
    panel.spines[["top", "right"]].set_visible(False)
