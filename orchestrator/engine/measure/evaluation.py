"""Running whole models on a device, and timing them in turn so that drift meets each alike."""

import uuid
from concurrent.futures import TimeoutError as StillWaiting
from functools import partial
from pathlib import Path

from orchestrator.engine.failure import Failure
from orchestrator.engine.measure.device import Device
from orchestrator.engine.measure.lab import Lab
from orchestrator.engine.measure.session import Session
from orchestrator.messages.protocol import Evaluate, ModuleRun

_SLOWEST_UPLOAD = 1 << 20  # Bytes a second.
_WAIT_FOR_ONE_DEVICE = 30


def evaluate(lab: Lab, request: Evaluate, flops: float) -> list[ModuleRun]:
    errand = lab.send(partial(_run_and_time, request, flops, lab.scratch), request.device)
    while True:
        try:
            return errand.future.result(timeout=_WAIT_FOR_ONE_DEVICE)
        except StillWaiting:
            if request.device and not lab.operators[request.device].in_use:
                errand.future.cancel()
                raise Failure("out of service", f"{request.device} has not come back") from None


def _run_and_time(
    request: Evaluate, flops: float, scratch: Path, device: Device
) -> list[ModuleRun]:
    deadline = device.scaled_deadline(flops) + 4 * request.min_repeat_ms / 1000
    kept: dict[int, str] = {}
    for module in map(Path, request.module_paths):
        # A session runs the old code if it loads a name twice.
        alias = scratch / f"model-{uuid.uuid4().hex}{module.suffix}"
        alias.symlink_to(module)
        paths = str(alias), request.inputs_path, f"{alias}.npz"
        loading = deadline + module.stat().st_size / _SLOWEST_UPLOAD
        kept[device.call(loading, Session.keep_model, *paths, request.min_repeat_ms)] = paths[-1]
    rounds = [
        [device.call(deadline, Session.time_kept, number) for number in kept]
        for _ in range(request.rounds)
    ]
    # Only the end of its session frees a model's memory on the device.
    device.disconnect()
    return [
        ModuleRun(outputs_path, [times[column] for times in rounds])
        for column, outputs_path in enumerate(kept.values())
    ]
