"""The figures of a benchmark, as a document and as a table."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.table import Table

from benchmarks.stock import curves
from benchmarks.stock.bench import Bench
from benchmarks.stock.curves import Point, Span
from benchmarks.stock.runs import FLOWS, Flow
from benchmarks.stock.sitting import Timed

Report = dict[str, Any]

TARGETS: dict[Flow, float] = {"stock": 10, "warm": 2}
"""How many times sooner than that flow the product is to reach stock's final latency."""


def make_report(bench: Bench, timed: Sequence[Timed], onnxruntime_ms: float) -> Report:
    tuners = {}
    for tuner in bench.plans:
        own = [each for each in timed if each.run.tuner == tuner]
        seeds = [_seed(seed, own) for seed in sorted({each.run.seed for each in own})]
        medians = {}
        for rival, target in TARGETS.items():
            ratio = curves.median_span([seed["times_sooner"][rival] for seed in seeds])
            verdict = curves.verdict(ratio, target)
            medians[rival] = {"times_sooner": ratio, "target": target, "verdict": verdict}
        tuners[tuner] = {"conditions": bench.conditions(tuner), "median": medians, "seeds": seeds}
    return {"onnxruntime_ms": onnxruntime_ms, "tuners": tuners}


def _seed(seed: int, timed: Sequence[Timed]) -> Report:
    points = {
        flow: [
            {**asdict(t.checkpoint), "latency_ms": t.latency_ms, "max_abs_error": t.max_abs_error}
            for t in sorted(timed, key=lambda each: each.checkpoint.seconds)
            if (t.run.flow, t.run.seed) == (flow, seed)
        ]
        for flow in FLOWS
    }
    curve = {flow: [Point(p["seconds"], p["latency_ms"]) for p in points[flow]] for flow in FLOWS}
    goal = curves.final_latency(curve["stock"])
    reach = {flow: curves.time_to_reach(curve[flow], goal) for flow in FLOWS}
    return {
        "seed": seed,
        "stock_final_ms": goal,
        "seconds_to_reach": reach,
        "times_sooner": {
            rival: curves.times_sooner(reach["product"], reach[rival]) for rival in TARGETS
        },
        "curves": points,
    }


def as_json(value: Any) -> Any:
    """JSON has no infinity, so a span without an upper end has null there."""
    if isinstance(value, Span):
        return {"least": value.least, "most": None if value.most == math.inf else value.most}
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items()}
    return [as_json(each) for each in value] if isinstance(value, list) else value


def is_met(report: Report) -> bool:
    medians = [each for tuner in report["tuners"].values() for each in tuner["median"].values()]
    return all(each["verdict"] == "met" for each in medians)


def table(tuner: str, report: Report) -> Table:
    figures = report["tuners"][tuner]
    drawn = Table(
        "seed",
        "stock's final",
        *FLOWS,
        *(f"sooner than {rival}" for rival in TARGETS),
        title=f"{tuner}: time to reach stock's final latency",
        caption=f"ONNX Runtime: {report['onnxruntime_ms']:.3f} ms on one thread of "
        f"{figures['conditions']['CPU']}. With > or <, a flow ended before it got there.",
        box=box.SIMPLE_HEAD,
    )
    for seed in figures["seeds"]:
        drawn.add_row(
            str(seed["seed"]),
            f"{seed['stock_final_ms']:.3f} ms",
            *(in_words(seed["seconds_to_reach"][flow], "{:.0f} s") for flow in FLOWS),
            *(in_words(seed["times_sooner"][rival], "{:.1f}x") for rival in TARGETS),
        )
    medians, gap = figures["median"].values(), [""] * (1 + len(FLOWS))
    drawn.add_row("median", *gap, *(in_words(m["times_sooner"], "{:.1f}x") for m in medians))
    drawn.add_row("target", *gap, *(f"{m['target']}x: {m['verdict']}" for m in medians))
    return drawn


def in_words(span: Span, form: str) -> str:
    least, most = form.format(span.least), form.format(span.most)
    if span.least == span.most:
        return least
    if span.most == math.inf:
        return f"> {least}" if span.least else "unknown"
    return f"{least} to {most}" if span.least else f"< {most}"


def cautions(report: Report) -> list[str]:
    """What makes a stock run a weaker rival than it should be."""
    found = []
    for tuner, figures in report["tuners"].items():
        for seed in figures["seeds"]:
            for rival in TARGETS:
                last, name = seed["curves"][rival][-1], f"{rival} {tuner}, seed {seed['seed']}"
                if last["guided_rounds"] < 2:
                    found.append(f"{name}: under two rounds past its warm-up; raise --trials")
                if last["valid"] < 0.9 * last["trials"]:
                    found.append(f"{name}: only {last['valid']} of {last['trials']} trials ran")
    return found
