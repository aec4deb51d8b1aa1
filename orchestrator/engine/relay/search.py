"""Runs auto_scheduler's TaskScheduler on rounds that overlap and keep to the budget."""

from collections.abc import Mapping
from functools import partial

from tvm import auto_scheduler

from orchestrator.engine.measure.candidates import CandidateMeasurer
from orchestrator.engine.relay.compat.auto_scheduler import RoundScheduler, idle_runner
from orchestrator.engine.relay.evolution import RelayEvolution, shared_cost_model
from orchestrator.engine.relay.space import RelaySpace
from orchestrator.engine.search.rounds import Rounds, population_for
from orchestrator.engine.search.tasks import seeded
from orchestrator.engine.search.vector_unit import VectorUnit
from orchestrator.messages.protocol import Task, Tune

_ENDLESS = 1 << 30  # The `CandidateMeasurer` enforces the budget.


def search(
    spaces: Mapping[Task, RelaySpace],
    unit: VectorUnit | None,
    request: Tune,
    measure: CandidateMeasurer,
    threads: int,
) -> None:
    rng, population = seeded(request), population_for(measure.batch_size(len(spaces)), unit)
    evolution_in = partial(RelayEvolution, shared_cost_model(threads, rng), population, rng)
    rounds = Rounds(spaces, evolution_in, unit, request, measure, rng)
    rounds.first_pass()
    timed = {task: space for task, space in spaces.items() if task not in rounds.exhausted}
    if timed and rounds.size:
        options = auto_scheduler.TuningOptions(_ENDLESS, verbose=0, runner=idle_runner())
        RoundScheduler(timed, rounds).tune(options, search_policy="sketch.random")
    rounds.finish()
