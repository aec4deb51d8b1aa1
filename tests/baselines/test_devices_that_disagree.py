"""A pool whose devices disagree on which module is the faster. Their clocks are scripted."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from orchestrator.engine.measure.rounds import time_in_rounds
from orchestrator.messages.modules import DeviceRuns, EvaluatedOn, ModuleRun
from orchestrator.models.prepared import PreparedModel
from orchestrator.runs.context import RunContext
from orchestrator.runs.job.build import BuiltModule
from orchestrator.runs.job.evaluate import Measured, measure_modules
from orchestrator.spec.job.job import Job

KINDS = ("untuned", "tuned")


@pytest.mark.parametrize(("tuned_ms", "selected"), [((1, 1, 8), "tuned"), ((1, 8, 8), "untuned")])
def test_the_selected_module_has_percentiles_even_where_it_loses(tmp_path, tuned_ms, selected):
    times_ms = {f"pi-{n}": {"untuned": 4, "tuned": ms} for n, ms in enumerate(tuned_ms)}
    model = PreparedModel("", "onnx", tmp_path / "model.onnx", (), (), "onnxruntime")
    np.savez(model.reference_path, np.ones(4, "float32"))

    def timed_on(name, evaluation):
        def call(deadline, method, module, min_repeat_ms, count):
            return [times_ms[name][Path(module.files.library).name] / 1000] * count

        device = SimpleNamespace(endpoint=SimpleNamespace(name=name), call=call)
        runs = time_in_rounds(evaluation, device, 1, None)
        outputs = str(model.reference_path)
        return DeviceRuns(name, [ModuleRun(outputs, r.seconds, samples=r.samples) for r in runs])

    def ask(request, answer):
        return EvaluatedOn([timed_on(name, request.evaluation) for name in request.devices])

    session = SimpleNamespace(
        devices=list(times_ms),
        wait_for_starting_devices=lambda: None,
        engine=SimpleNamespace(ask=ask),
    )
    job = Job(name="job", model={"builtin": "tiny"}, measure={"baseline": "none"})
    modules = {kind: BuiltModule(tmp_path / kind, 1) for kind in KINDS}
    for module in modules.values():
        module.path.touch()

    times, _ = measure_modules(session, job, model, modules, RunContext())

    assert Measured(None, 1, modules, times).selected == selected
    for name, measured in times.items():
        footprint = measured[selected].footprint
        assert len(footprint.samples_ms) >= 100
        assert footprint.p99_ms == times_ms[name][selected]
