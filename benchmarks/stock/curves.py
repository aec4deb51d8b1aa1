"""The arithmetic: latencies free of drift, when a curve reaches one, and ratios of such times."""

import math
from collections.abc import Mapping, Sequence
from statistics import geometric_mean, median
from typing import Literal, NamedTuple


class Point(NamedTuple):
    seconds: float
    latency: float


class Span(NamedTuple):
    """What is known of a figure. It is exact unless a curve ended before reaching a latency."""

    least: float
    most: float


def steady_latencies(times: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Each module's median over rounds, with every round first scaled to the machine's usual pace.

    When the pace has two levels, plain medians fall on either, and rank modules by chance.
    """
    paces = [geometric_mean(one_round) for one_round in zip(*times.values(), strict=True)]
    return {
        name: median(paces) * median(t / pace for t, pace in zip(each, paces, strict=True))
        for name, each in times.items()
    }


def final_latency(curve: Sequence[Point]) -> float:
    return max(curve).latency


def time_to_reach(curve: Sequence[Point], latency: float) -> Span:
    """The first point that is at least as fast. Nothing is assumed between points."""
    reached = [point.seconds for point in curve if point.latency <= latency]
    return Span(min(reached), min(reached)) if reached else Span(max(curve).seconds, math.inf)


def times_sooner(ours: Span, theirs: Span) -> Span:
    return Span(theirs.least / ours.most, theirs.most / ours.least)


def median_span(spans: Sequence[Span]) -> Span:
    return Span(median(span.least for span in spans), median(span.most for span in spans))


def verdict(ratio: Span, target: float) -> Literal["met", "missed", "undecided"]:
    if ratio.least >= target:
        return "met"
    return "missed" if ratio.most < target else "undecided"
