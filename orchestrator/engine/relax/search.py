"""Decides which task gets each of MetaSchedule's rounds.

TVM's own task schedulers give every task a full first round, overshoot the budget, and measure
stored candidates again.
"""

from collections.abc import Mapping
from functools import partial

from orchestrator.engine.measure.candidates import CandidateMeasurer
from orchestrator.engine.relax.evolution import RelaxEvolution, shared_cost_model
from orchestrator.engine.relax.space import RelaxSpace
from orchestrator.engine.search.rounds import Rounds, population_for
from orchestrator.engine.search.tasks import seeded
from orchestrator.engine.search.vector_unit import VectorUnit
from orchestrator.messages.protocol import Task, Tune

_LEAST_HEADROOM = 0.08  # Even the task with the highest FLOP/s may have this much to gain.


def search(
    spaces: Mapping[Task, RelaxSpace],
    unit: VectorUnit | None,
    request: Tune,
    measure: CandidateMeasurer,
    threads: int,
) -> None:
    rng, population = seeded(request), population_for(measure.batch_size(len(spaces)), unit)
    evolution_in = partial(RelaxEvolution, shared_cost_model(threads), population, threads, rng)
    rounds = Rounds(spaces, evolution_in, unit, request, measure, rng)
    rounds.first_pass()
    while rounds.size and (expected_gains := _expected_gains(rounds)):
        rounds.start(max(expected_gains, key=expected_gains.__getitem__))
    rounds.finish()


def _expected_gains(rounds: Rounds) -> dict[Task, float]:
    """Return for each task the model's latency that one more trial may save.

    That is little for a task near the best FLOP/s seen, or one that has stopped improving.
    """
    best = {task: each.best_seconds for task, each in rounds.proposers.items() if each.best_seconds}
    peak = max((task.flops / seconds for task, seconds in best.items()), default=0) or 1
    expected_gains = {}
    for task in best.keys() - rounds.exhausted:
        proposer = rounds.proposers[task]
        headroom = best[task] * (1 + _LEAST_HEADROOM) - task.flops / peak
        expected_gains[task] = task.weight * headroom / (proposer.proposed + 2 * proposer.stale)
    return expected_gains
