"""What a submitted job may not do: run code on the service, or read a file that it did not bring.

The client applies these rules too, before it sends anything.
"""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from orchestrator.errors import InputError, InvalidValue, Keys, quoted
from orchestrator.models.external_data import external_data_files
from orchestrator.models.formats import format_of
from orchestrator.spec.campaign.campaign import Campaign
from orchestrator.spec.job.job import Job
from orchestrator.spec.job.origins import HubFile
from orchestrator.spec.reader.paths import Resolver, alias_key
from orchestrator.spec.target.target import Target

WEBHOOK_VARIABLES = "ORCHESTRATE_NOTIFY_"
"""The start of the names of the only variables that a submitted campaign may read."""

_EXPORT = "Export the model to ONNX, and submit that."
_UNSAFE_OPTIONS = ("cl-opt", "libs")  # LLVM's own options can write files and load plug-ins.


def within_upload(root: Path, aliases: Mapping[str, str]) -> Resolver:
    """Return a resolver that refuses any path outside `root`, before anything looks at it."""

    def resolve(folder: Path, written: str) -> Path:
        key = alias_key(root, folder, written)
        path = Path(os.path.normpath(root / aliases.get(key, key)))
        if not path.is_relative_to(root):
            remedy = "A submitted job can use only the files that are sent with it."
            raise InvalidValue(f"{quoted(written)} is outside the upload", remedy)
        return path

    return resolve


def check_work(work: Job | Campaign, *, is_admin: bool) -> None:
    """Raise InputError, with the file and line, at the first thing that the service refuses."""
    if isinstance(work, Campaign):
        _check_notifications(work)
    for job in jobs_of(work):
        try:
            _check_job(job, is_admin)
        except InvalidValue as refusal:
            raise job.error_at(refusal.at, refusal.cause, refusal.remedy) from None


def jobs_of(work: Job | Campaign) -> list[Job]:
    return [member.job for member in work.members] if isinstance(work, Campaign) else [work]


def checked_data_files(model: Path) -> list[Path]:
    """Return the files of a model's external data. Raise InvalidValue if the model is refused."""
    at: Keys = ("model", "path")
    try:
        kind = format_of(model)
        names = external_data_files(model) if kind == "onnx" else []
    except InvalidValue as invalid:
        raise InvalidValue(invalid.cause, invalid.remedy, at) from None
    if kind not in ("onnx", "tflite"):
        cause = f"{model} is a PyTorch file, which the service refuses since loading one runs code"
        raise InvalidValue(cause, _EXPORT, at)
    remedy = "Keep the data file beside the model, under the name that it was exported with."
    for name in names:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            cause = f"{model} has external data outside its folder and the upload: {quoted(name)}"
            raise InvalidValue(cause, remedy, at)
        if not os.path.isfile(model.parent / name):  # noqa: PTH113 (it raises nothing)
            raise InvalidValue(f"{model} needs the external data {quoted(name)}", remedy, at)
    return [model.parent / name for name in names]


def native_code_refusal(what: str) -> InvalidValue:
    cause = f"{what} is native code, which the service takes only from an admin"
    return InvalidValue(cause, "Ask an admin to submit it.", ("measure", "baseline"))


def _check_job(job: Job, is_admin: bool) -> None:
    model = job.model
    if model.python:
        cause = "the service refuses a `python:` model, since that would run code on it"
        raise InvalidValue(cause, _EXPORT, ("model", "python"))
    if isinstance(model.path, HubFile):
        cause = "the service downloads no model, and uses only the files of the upload"
        raise InvalidValue(cause, "Download the file, and give its path.", ("model", "path"))
    if job.tuning.compiler:
        cause = "the service refuses a `compiler`, since that would run a program on it"
        raise InvalidValue(cause, "Remove the key.", ("tuning", "compiler"))
    if job.measure.baseline_library and not is_admin:
        raise native_code_refusal("a baseline's library")
    for number, pool in enumerate(job.pools):
        _check_target(pool.target, ("target",) if job.target else ("devices", number, "target"))
    if model.path:
        checked_data_files(model.path)


def _check_target(target: Target | None, at: Keys) -> None:
    while target:
        if option := next((each for each in _UNSAFE_OPTIONS if each in target.options), None):
            cause = f"the service refuses the option {option}, which reaches into its compiler"
            raise InvalidValue(cause, "Remove it, or have it put into the inventory's target.", at)
        target = target.host


def _check_notifications(campaign: Campaign) -> None:
    notify, refuse = campaign.notify, campaign.source.error_at
    remedy = (
        f"Write `webhook_env: {WEBHOOK_VARIABLES}NAME`, with a variable that the service's"
        " administrator has set."
    )
    if notify.command:
        cause = "the service refuses a `command`, since that would run on it"
        raise refuse(("notify", "command"), cause, remedy)
    if notify.webhook:
        cause = "the service refuses a `webhook`: its URL is a secret, and uploads are stored"
        raise refuse(("notify", "webhook"), cause, remedy)
    if notify.webhook_env and not notify.webhook_env.startswith(WEBHOOK_VARIABLES):
        cause = f"a submitted campaign may not read the service's variable {notify.webhook_env}"
        raise refuse(("notify", "webhook_env"), cause, remedy)


def pipeline_refusal(path: Path) -> InputError:
    remedy = "Submit each stage as a job, or run it with `orchestrate run` beside the service."
    return InputError(f"{path} is a pipeline, which the service does not take", remedy)
