"""The Python interface: run a job, read its results, and call its module. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING

from orchestrator.errors import InputError, OrchestratorError, RunError, UnavailableError

if TYPE_CHECKING:
    from orchestrator.api.benchmarks import bench
    from orchestrator.api.jobs import Baseline, DeviceTimes, Result, Run, Variant, results, run
    from orchestrator.api.modules import Module, load
    from orchestrator.api.pipelines import Pipeline, pipeline
    from orchestrator.client.client import Client
    from orchestrator.store.accuracy import Accuracy

__all__ = [
    "Accuracy",
    "Baseline",
    "Client",
    "DeviceTimes",
    "InputError",
    "Module",
    "OrchestratorError",
    "Pipeline",
    "Result",
    "Run",
    "RunError",
    "UnavailableError",
    "Variant",
    "bench",
    "load",
    "pipeline",
    "results",
    "run",
]

# Each is imported on first use, so that a client does not load the code that runs jobs.
_NAMES_IN = {
    "api.benchmarks": ("bench",),
    "api.jobs": ("Baseline", "DeviceTimes", "Result", "Run", "Variant", "results", "run"),
    "api.modules": ("Module", "load"),
    "api.pipelines": ("Pipeline", "pipeline"),
    "client.client": ("Client",),
    "store.accuracy": ("Accuracy",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_IN.items():
            if name in names:
                return getattr(importlib.import_module(f"orchestrator.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
