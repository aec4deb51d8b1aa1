"""Choosing among a task's finalists. The fastest of many noisy timings is partly luck."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial
from pathlib import Path

from orchestrator.engine.backend import Model
from orchestrator.engine.measure.candidates import Kernel
from orchestrator.engine.measure.device import Device
from orchestrator.engine.measure.lab import Lab
from orchestrator.engine.measure.session import Session
from orchestrator.messages.protocol import Task, Trial

_ROUNDS = 7


def rematch(lab: Lab, model: Model, finalists: Sequence[Trial]) -> list[Trial]:
    """Each workload's winner. Where its finalists cannot be timed, their stored times decide."""
    heats: defaultdict[str, list[Trial]] = defaultdict(list)
    for trial in sorted(finalists, key=lambda trial: trial.seconds or 0):
        heats[trial.workload].append(trial)
    winners = {workload: heat[0] for workload, heat in heats.items()}

    contested = [task for task in model.tasks if len(heats[task.workload]) > 1]
    builds = {
        task: [lab.builders.submit(model.recipe(trial)) for trial in heats[task.workload]]
        for task in contested
    }
    wait([build for heat in builds.values() for build in heat])
    errands = {
        task: lab.send(partial(_time_heat, task, [build.result() for build in heat]))
        for task, heat in builds.items()
        if not any(build.exception() for build in heat)
    }
    for task, errand in errands.items():
        if errand.future.exception() is None:
            times = errand.future.result()
            winners[task.workload] = heats[task.workload][times.index(min(times))]
        for build in builds[task]:
            Path(build.result().path).unlink()
    return list(winners.values())


def _time_heat(task: Task, kernels: list[Kernel], device: Device) -> list[float]:
    deadline = device.deadline(task.flops)
    loaded = [device.call(deadline, Session.keep_kernel, kernel) for kernel in kernels]
    rounds = [[device.call(deadline, Session.time_kept, n) for n in loaded] for _ in range(_ROUNDS)]
    device.call(deadline, Session.drop_kept)
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
