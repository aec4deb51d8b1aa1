"""Reads a submission's work from its uploaded files, and from nowhere else."""

import os
import re
from pathlib import Path

from orchestrator.errors import InputError, InvalidValue, quoted
from orchestrator.runs.bench.options import BenchOptions, bench_options
from orchestrator.runs.job.load import job_at, kind_of_file
from orchestrator.runs.queue.rules import check_work, pipeline_refusal, within_upload
from orchestrator.spec.campaign.campaign import Campaign, load_campaign
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.job import Job
from orchestrator.spec.job.options import JobOptions
from orchestrator.spec.reader.paths import resolving_paths
from orchestrator.spec.submission import BenchWork, RunWork, Submission

_SHAPE = re.compile(r"[0-9][0-9x, ]*")


def load_run(
    request: Submission, work: RunWork, root: Path, inventory: Inventory, *, is_admin: bool
) -> Job | Campaign:
    if work.file not in request.files:
        raise InputError(f"{quoted(work.file)} is not among the uploaded files", "Send it too.")
    path = root / work.file
    with resolving_paths(within_upload(root, request.aliases)):
        options = JobOptions.parse(work.on, work.dimensions, work.inputs)
        kind = kind_of_file(str(path), options)
        if kind == "pipeline":
            raise pipeline_refusal(path)
        is_a_campaign = kind == "campaign"
        loaded = (
            load_campaign(path, inventory)
            if is_a_campaign
            else job_at(str(path), inventory, options)
        )
    check_work(loaded, is_admin=is_admin)
    return loaded.with_overrides(trials=work.trials, time=work.time, tuner=work.tuner)


def load_bench(work: BenchWork, root: Path) -> BenchOptions:
    """Return the options with each file's absolute path. Any other module is a run's id."""
    modules = [str(uploaded(each, root)) if "/" in each else each for each in work.modules]
    inputs = [_input(each, root) for each in work.inputs]
    rest = work.model_dump(exclude={"kind", "modules", "inputs"})
    return bench_options(modules, inputs=inputs, **rest)


def uploaded(written: str, root: Path) -> Path:
    try:
        path = within_upload(root, {})(root, written)
    except InvalidValue as refusal:
        raise InputError(refusal.cause, refusal.remedy) from None
    if not os.path.exists(path):  # noqa: PTH110 (it raises nothing)
        raise InputError(f"{quoted(written)} is not among the uploaded files", "Send it too.")
    return path


def without_root(text: str, root: Path) -> str:
    """Return a message with each uploaded file under the name that its user knows."""
    return text.replace(f"{root}/", "").replace(str(root), ".")


def _input(text: str, root: Path) -> str:
    name, equals, value = ("", "", text) if text.startswith("./") else text.partition("=")
    if not equals:
        name, value = "", text
    if _SHAPE.fullmatch(value):
        return text
    return f"{name}{equals}{uploaded(value, root)}"
