"""The order of the queue, what may start now, and when the rest can expect to. It does no I/O."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

Overlap = Callable[[str], frozenset[str]]
"""Returns the pools that share hardware with a pool, itself included."""


@dataclass(frozen=True)
class Entry:
    """A waiting or running submission."""

    number: int
    author: str
    pools: frozenset[str]
    """The pools that it still needs."""
    seconds_left: float
    priority: int = 0
    is_short: bool = False
    has_started: bool = False
    can_yield: bool = False
    """Whether it is at a stage that it would resume without a loss."""
    leased: frozenset[str] = frozenset()
    """The pools whose devices it holds, and will not ask for again."""
    is_starting: bool = False
    """Whether it is about to lease its pools."""


@dataclass(frozen=True)
class Decision:
    start: list[int] = field(default_factory=list)
    ask_to_yield: set[int] = field(default_factory=set)


def in_order(
    waiting: Iterable[Entry], running: Iterable[Entry], used: Mapping[str, float]
) -> list[Entry]:
    """Order the queue: short jobs, interrupted ones, by priority, and then by fair share.

    Among equals, the user goes first who has had the fewest seconds: those `used` lately, and
    those that the user's running jobs and jobs further ahead will take.
    """
    share = defaultdict(float, used)
    for entry in running:
        share[entry.author] += entry.seconds_left
    of_user: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(waiting, key=lambda each: (_rank(each), each.number), reverse=True):
        of_user[entry.author].append(entry)

    def next_of(user: str) -> tuple[tuple[bool, bool, int], float, int, str]:
        entry = of_user[user][-1]
        return _rank(entry), share[user], entry.number, user

    heads, ordered = sorted(map(next_of, of_user)), []
    while heads:
        *_, user = heapq.heappop(heads)
        ordered.append(entry := of_user[user].pop())
        share[user] += entry.seconds_left
        if of_user[user]:
            heapq.heappush(heads, next_of(user))
    return ordered


def _rank(entry: Entry) -> tuple[bool, bool, int]:
    return not entry.is_short, not entry.has_started, -entry.priority


def decide(
    ordered: Sequence[Entry], running: Sequence[Entry], overlap: Overlap, most_running: int
) -> Decision:
    """Choose what starts now, and what has to make way for a short job.

    A job with several pools starts once one is free and it is next in line for the others. It then
    queues for their leases, so it neither starves nor keeps a free pool idle. The jobs on those
    pools must have their leases by then, or it could overtake them.
    """
    decision, active = Decision(), list(running)
    reserved: set[str] = set()
    for entry in ordered:
        hardware = {other for pool in entry.pools for other in overlap(pool)}
        blockers = [each for each in active if each.pools & hardware]
        held = {pool for each in blockers for pool in each.pools}
        busy = {pool for pool in entry.pools if overlap(pool) & held}
        is_next = not hardware & reserved and not any(each.is_short for each in blockers)
        has_a_slot = sum(each.is_short == entry.is_short for each in active) < most_running
        has_a_free_pool = busy != entry.pools or not entry.pools
        unleased = [each for each in blockers if not each.pools & hardware <= each.leased]
        fits = not blockers if entry.is_short else has_a_free_pool and not unleased
        if is_next and has_a_slot and fits:
            decision.start.append(entry.number)
            active.append(replace(entry, is_starting=True))
        elif entry.is_short:
            reserved |= entry.pools
            if is_next and has_a_slot:
                decision.ask_to_yield.update(each.number for each in blockers if each.can_yield)
        else:
            fits_soon = is_next and has_a_slot and all(each.is_starting for each in unleased)
            reserved |= entry.pools if fits_soon else busy
    return decision


def expected_starts(
    ordered: Sequence[Entry], running: Sequence[Entry], overlap: Overlap, most_running: int
) -> dict[int, float]:
    """Return the seconds until each waiting job starts, if all take as long as estimated."""
    free_in: defaultdict[str, float] = defaultdict(float)
    # A short job waits only for those that will not make way for it.
    open_in: defaultdict[str, float] = defaultdict(float)
    for entry in running:
        for pool in entry.pools:
            free_in[pool] += entry.seconds_left
            open_in[pool] += entry.seconds_left if entry.is_short else 0
    slots = sorted(each.seconds_left for each in running if not each.is_short)
    slots = sorted(slots + [0] * (most_running - len(slots)))
    starts = {}
    for entry in ordered:
        clock = open_in if entry.is_short else free_in
        waits = {pool: max(clock[other] for other in overlap(pool)) for pool in entry.pools}
        if entry.is_short:
            starts[entry.number] = start = max(waits.values(), default=0)
            for pool in entry.pools:
                open_in[pool] = start + entry.seconds_left
                free_in[pool] += entry.seconds_left
            continue
        ready = min(waits.values(), default=0)
        # The slot that frees last in time leaves the earlier ones to jobs on other pools.
        slot = max((each for each in slots if each <= ready), default=min(slots))
        starts[entry.number] = start = max(ready, slot)
        for pool, wait in waits.items():
            free_in[pool] = max(start, wait) + entry.seconds_left
        slots[slots.index(slot)] = max([start, *waits.values()]) + entry.seconds_left
    return starts
