import math

import pytest

from benchmarks.stock.curves import (
    Point,
    Span,
    final_latency,
    median_span,
    steady_latencies,
    time_to_reach,
    times_sooner,
    verdict,
)

CURVE = [Point(100, 5.0), Point(200, 3.0), Point(300, 2.0), Point(400, 2.5)]


def exactly(value):
    return Span(value, value)


def beyond(value):
    return Span(value, math.inf)


@pytest.mark.parametrize(("latency", "seconds"), [(9, 100), (3, 200), (2.9, 300), (2, 300)])
def test_a_latency_is_reached_at_the_first_point_that_is_as_fast(latency, seconds):
    assert time_to_reach(CURVE, latency) == exactly(seconds)
    assert time_to_reach(CURVE[::-1], latency) == exactly(seconds)


def test_stock_is_credited_with_the_first_time_that_it_had_its_final_latency():
    assert final_latency(CURVE) == 2.5
    assert time_to_reach(CURVE, final_latency(CURVE)) == exactly(300)


def test_a_latency_that_is_never_reached_takes_longer_than_the_whole_curve():
    assert time_to_reach(CURVE, 1.9) == beyond(400)


@pytest.mark.parametrize(
    ("ours", "theirs", "ratio"),
    [
        (exactly(50), exactly(600), exactly(12)),
        (exactly(50), beyond(600), beyond(12)),
        (beyond(50), exactly(600), Span(0, 12)),
        (beyond(50), beyond(600), beyond(0)),
    ],
)
def test_an_unfinished_curve_only_bounds_a_ratio(ours, theirs, ratio):
    assert times_sooner(ours, theirs) == ratio


@pytest.mark.parametrize(
    ("seeds", "expected"),
    [
        ([exactly(30), exactly(4), exactly(11)], exactly(11)),
        ([exactly(30), Span(0, 4), exactly(11)], exactly(11)),
        ([exactly(30), Span(0, 4), Span(0, 6)], Span(0, 6)),
        ([beyond(3), exactly(5), exactly(8)], Span(5, 8)),
        ([beyond(4), exactly(8)], beyond(6)),
    ],
)
def test_a_seed_that_never_got_there_still_counts_in_the_median(seeds, expected):
    assert median_span(seeds) == expected


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        (exactly(10), "met"),
        (beyond(10), "met"),
        (exactly(9.99), "missed"),
        (Span(0, 9), "missed"),
        (Span(0, 12), "undecided"),
        (beyond(9), "undecided"),
    ],
)
def test_a_target_is_met_only_by_what_is_known(ratio, expected):
    assert verdict(ratio, 10) == expected


def test_a_machine_that_halves_its_speed_within_a_round_does_not_reorder_modules():
    # The plain medians are 1.1 for the slower module, and 2 for the faster.
    times = {"slower": [1.1, 1.1, 1.1, 2.2, 2.2], "faster": [1, 1, 2, 2, 2]}
    latencies = steady_latencies(times)
    assert latencies["slower"] / latencies["faster"] == pytest.approx(1.1)


def test_a_steady_machine_gives_the_times_as_measured():
    assert steady_latencies({"a": [2, 2], "b": [8, 8]}) == pytest.approx({"a": 2, "b": 8})
