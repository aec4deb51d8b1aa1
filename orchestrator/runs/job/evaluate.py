"""Verifies and times a job's modules on each device, as the last stage of a run."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.errors import RunError
from orchestrator.messages.modules import Evaluate, ModuleRun
from orchestrator.models.prepared import PreparedModel
from orchestrator.models.variants import Variant
from orchestrator.ratios import Ratio, median_interval, median_ratio, paired_ratio
from orchestrator.runs.context import RunContext
from orchestrator.runs.job.baselines import DeviceBaselines, check_baselines, files_to_time
from orchestrator.runs.job.build import BuiltModule, WrongOutput
from orchestrator.runs.session.comparison import Compared, evaluate_with_baselines, footprint_of
from orchestrator.runs.session.pool_session import PoolSession
from orchestrator.spec.job.job import Job
from orchestrator.store.accuracy import Accuracy
from orchestrator.store.baselines import Footprint
from orchestrator.store.profiles import Profile
from orchestrator.store.results import ModuleKind
from orchestrator.toolchains.engine_process import EngineStepError


@dataclass(frozen=True)
class Measurement:
    """The times and the error of one module on one device."""

    seconds: Sequence[float]
    max_abs_error: float
    input_seconds: float = 0
    output_seconds: float = 0
    footprint: Footprint = field(default_factory=Footprint)

    @property
    def median_ms(self) -> float:
        return 1000 * statistics.median(self.seconds)

    @property
    def spread_ms(self) -> float:
        return 1000 * (max(self.seconds) - min(self.seconds))


Measurements = dict[str, dict[str, Measurement]]
"""Measurements by device, and then by "untuned" or "tuned"."""


@dataclass(frozen=True)
class Measured:
    """One variant's untuned and tuned modules, with their times on each device."""

    variant: Variant
    task_count: int
    modules: Mapping[str, BuiltModule]
    times: Measurements
    shares: Mapping[str, float] = field(default_factory=dict)
    """Each workload's fraction of the selected module's latency. Empty without a profile."""
    baselines: Mapping[str, DeviceBaselines] = field(default_factory=dict)
    """By device."""
    accuracy: Accuracy | None = None
    profile: Profile | None = None

    @property
    def selected(self) -> ModuleKind:
        """The module to ship: "tuned" if that is measurably faster, and else "untuned"."""
        return "tuned" if self.speedup and self.speedup.verdict == "faster" else "untuned"

    @property
    def speedup(self) -> Ratio | None:
        """The median of the devices' speed-ups. None without a tuned module."""
        ratios = [ratio for times in self.times.values() if (ratio := speedup_on(times))]
        return median_ratio(ratios) if ratios else None

    def latency_ms(self, kind: str) -> float:
        return statistics.median(each[kind].median_ms for each in self.times.values())

    def latency_interval_ms(self, kind: str) -> list[float]:
        """Return the interval of `latency_ms`, from the noise between rounds."""
        intervals = [median_interval(each[kind].seconds) for each in self.times.values()]
        return [1000 * statistics.median(bounds) for bounds in zip(*intervals, strict=True)]


def speedup_on(times: Mapping[str, Measurement]) -> Ratio | None:
    """Return the untuned module's time over the tuned one's on one device, if both were timed."""
    tuned = times.get("tuned")
    return paired_ratio(times["untuned"].seconds, tuned.seconds) if tuned else None


def measure_modules(
    session: PoolSession,
    job: Job,
    model: PreparedModel,
    modules: Mapping[str, BuiltModule],
    context: RunContext,
) -> tuple[Measurements, dict[str, DeviceBaselines]]:
    """Verify and time the modules and baselines on every device in service, and on at least one."""
    engine, with_inputs = session.engine, [each.with_inputs(model) for each in modules.values()]
    measure = job.measure
    evaluation = Evaluate(with_inputs, measure.repeat, measure.min_repeat_ms, footprint=True)
    with context.heavy_work():
        files, no_baseline = files_to_time(job, model)
    compared: list[Compared] = []
    while not compared:
        session.wait_for_starting_devices()
        compared = evaluate_with_baselines(
            session, evaluation, files, measure.baseline_library, profile=True
        )
    outcomes = [each.outcome for each in compared]
    for outcome in outcomes:
        if outcome.failed_step:
            failure = EngineStepError(outcome.failed_step, outcome.detail, engine.log)
            raise RunError(f"on {outcome.device}, {failure.cause}", failure.remedy)
    measurements: Measurements = {outcome.device: {} for outcome in outcomes}
    for position, (kind, module) in enumerate(modules.items()):
        runs = {outcome.device: outcome.runs[position] for outcome in outcomes}
        with context.heavy_work():  # Verifying may run the reference again.
            for device, measurement in _verify(kind, module, runs, job, model).items():
                measurements[device][kind] = measurement
    return measurements, {
        each.outcome.device: check_baselines(each, job)
        if files
        else DeviceBaselines((), no_baseline)
        for each in compared
    }


def _verify(
    kind: str, module: BuiltModule, runs: Mapping[str, ModuleRun], job: Job, model: PreparedModel
) -> dict[str, Measurement]:
    """Return one module's measurement on each device. Raises WrongOutput if any output is wrong."""
    compared = {name: model.compare(run.outputs_path, job.verify) for name, run in runs.items()}
    if wrong := [name for name, comparison in compared.items() if not comparison.ok]:
        remedy = "It was right on another device of the pool, so suspect this one."
        if len(wrong) == len(runs):
            remedy = (
                "It was right when it was built, so its outputs vary from run to run. Check the"
                " device's power and cooling, and run the same command again."
            )
        cause = f"the {kind} module is wrong on {wrong[0]}: {compared[wrong[0]].detail}"
        raise WrongOutput(cause, remedy)
    return {
        name: Measurement(
            run.seconds,
            compared[name].max_abs_error,
            run.input_seconds,
            run.output_seconds,
            footprint_of(run, module.file_bytes),
        )
        for name, run in runs.items()
    }
