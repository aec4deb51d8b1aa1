"""Times a device's loaded modules and its baselines in the same rounds."""

import statistics
from collections.abc import Sequence
from functools import partial

from orchestrator.engine.measure.baselines import BaselineFailed, BaselineTimer
from orchestrator.engine.measure.device import Device
from orchestrator.engine.measure.session import Session
from orchestrator.engine.measure.single_timings import Timer, count_for, take_single_timings
from orchestrator.messages.modules import Evaluate, ModuleRun, ModuleWithInputs
from orchestrator.ratios import interleave

_MOST_EXTRA_SECONDS = 1800
# A baseline may be slower than any module, and its first turn includes its load.
_BASELINE_SECONDS = 120


def deadline_for(count: int, deadline: float) -> float:
    """Return the timeout for several timings, given the very generous timeout of one."""
    return deadline + min(deadline * (count - 1) / 10, _MOST_EXTRA_SECONDS)


def time_in_rounds(
    request: Evaluate, device: Device, deadline: float, baseline_timer: BaselineTimer
) -> list[ModuleRun]:
    """Return the times of each module and then of each baseline, without outputs.

    `deadline` is for one timing. If a baseline fails, the others start again without it.
    """
    name, module_count = device.endpoint.name, len(request.modules)

    def time_module(module: ModuleWithInputs, min_repeat_ms: int, count: int) -> list[float]:
        return device.call(
            deadline_for(count, deadline), Session.time_model, module, min_repeat_ms, count
        )

    def time_baseline(position: int, min_repeat_ms: int, count: int) -> list[float]:
        device.call_loaded(deadline, Session.wait_for_sleeping_threads)
        timeout = _BASELINE_SECONDS + deadline_for(count, deadline)
        return baseline_timer.time(name, position, timeout, min_repeat_ms, count)

    everything: list[Timer] = [partial(time_module, each) for each in request.modules]
    everything += [partial(time_baseline, each) for each in range(request.baselines.get(name, 0))]
    timers = dict(enumerate(everything)) if request.rounds else {}
    runs: dict[int, ModuleRun] = {}
    while timers and not runs:
        try:
            runs = dict(zip(timers, _time(list(timers.values()), request), strict=True))
        except BaselineFailed as failure:
            del timers[module_count + failure.position]
    return [runs.get(position, ModuleRun("", [])) for position in range(len(everything))]


def _time(timers: Sequence[Timer], request: Evaluate) -> list[ModuleRun]:
    def one_round(timer: Timer) -> float:
        return timer(request.min_repeat_ms, 1)[0]

    times = interleave([partial(one_round, each) for each in timers], request.rounds)
    # Even of a module that is far slower here, since the pool's other devices may select it.
    counts = [
        count_for(median, request.rounds, request.min_repeat_ms) if request.footprint else 0
        for median in map(statistics.median, times)
    ]
    pairs = zip(times, take_single_timings(timers, counts), strict=True)
    return [ModuleRun("", seconds, samples=samples) for seconds, samples in pairs]
