import random
from dataclasses import replace

from orchestrator.runs.queue.policy import Entry, decide, expected_starts, in_order


def apart(pool):
    return frozenset([pool])


def entry(number, author="ann", pools="a", seconds=100, **fields):
    return Entry(number, author, frozenset(pools), seconds, **fields)


def numbers(entries):
    return [each.number for each in entries]


def test_priority_comes_first_and_then_users_take_turns():
    waiting = [*(entry(n) for n in (1, 2, 3)), entry(4, "bob"), entry(5, "bob")]
    assert numbers(in_order(waiting, [], {})) == [1, 4, 2, 5, 3]
    assert numbers(in_order([*waiting, entry(6, "cy", priority=1)], [], {"cy": 1e6}))[0] == 6


def test_recent_and_running_work_counts_against_a_user():
    waiting = [entry(1), entry(2, "bob"), entry(3, "bob")]
    assert numbers(in_order(waiting, [], {"ann": 150})) == [2, 3, 1]
    assert numbers(in_order(waiting, [entry(9, seconds=50)], {})) == [2, 1, 3]


def test_a_job_that_made_way_resumes_before_others_start():
    waiting = [entry(1, priority=9), entry(2, has_started=True), entry(3, is_short=True)]
    assert numbers(in_order(waiting, [], {})) == [3, 2, 1]


def test_a_busy_pool_holds_up_no_other():
    decision = decide([entry(2), entry(3, pools="b"), entry(4, pools="b")], [entry(1)], apart, 8)
    assert (decision.start, decision.ask_to_yield) == ([3], set())


def test_pools_on_one_machine_take_turns():
    assert decide([entry(1), entry(2, pools="b")], [], lambda _: frozenset("ab"), 8).start == [1]


def test_only_a_short_job_makes_another_yield_and_only_where_nothing_is_lost():
    bench, night = entry(2, is_short=True), entry(1, can_yield=True)
    assert decide([bench], [night], apart, 1).ask_to_yield == {1}
    assert not decide([entry(2, priority=100)], [night], apart, 8).ask_to_yield
    assert not decide([bench], [replace(night, can_yield=False)], apart, 8).ask_to_yield
    assert not decide([replace(bench, pools=frozenset("b"))], [night], apart, 1).ask_to_yield


def test_nothing_slips_in_before_a_short_job():
    bench = entry(2, pools="ab", is_short=True)
    assert decide([bench, entry(3, pools="b")], [entry(1)], apart, 8).start == []
    assert decide([entry(3, pools="bc")], [bench], apart, 8).start == []


def test_a_job_for_two_pools_starts_on_the_free_one_unless_it_would_jump_the_other():
    wide, running = entry(3, pools="ab"), [entry(1, leased=frozenset("a"))]
    assert decide([wide, entry(4, pools="b")], running, apart, 8).start == [3]
    assert decide([entry(2), wide, entry(4, pools="b")], running, apart, 8).start == [4]


def test_a_job_for_two_pools_cannot_take_a_lease_before_the_job_ahead():
    wide, later = entry(3, pools="ab"), entry(4, pools="b")
    assert decide([entry(2), wide, later], [], apart, 8).start == [2]
    # A campaign may hold its pool all night, so the other is not kept idle.
    assert decide([wide, later], [entry(2)], apart, 8).start == [4]


def test_the_limit_on_running_jobs_holds():
    waiting = [entry(n, pools=pool) for n, pool in enumerate("abc")]
    assert decide(waiting, [], apart, 2).start == [0, 1]
    assert expected_starts(waiting, [], apart, 2) == {0: 0, 1: 0, 2: 100}


def test_a_short_job_expects_no_wait_and_delays_the_others():
    waiting = [entry(2, seconds=10, is_short=True), entry(3), entry(4, pools="b")]
    assert expected_starts(waiting, [entry(1, seconds=500)], apart, 8) == {2: 0, 3: 510, 4: 0}


def test_jobs_start_when_they_were_expected_to_and_no_pool_idles():
    rng = random.Random(0)
    jobs = [entry(n, f"u{n % 5}", rng.choice("abc"), rng.randint(1, 99)) for n in range(60)]
    waiting = in_order(jobs, [], {})
    expected, started, ends, now = expected_starts(waiting, [], apart, 8), {}, {}, 0
    while waiting:
        for number in decide(waiting, list(ends), apart, 8).start:
            started[number], ends[jobs[number]] = now, now + jobs[number].seconds_left
            waiting.remove(jobs[number])
        assert {each.pools for each in waiting} <= {each.pools for each in ends}
        now = min(ends.values())
        ends = {job: end for job, end in ends.items() if end > now}
    assert started == expected
