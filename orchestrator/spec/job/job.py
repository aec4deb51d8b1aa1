"""Loads a job: one model, the pools to tune it for, and the budget."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from orchestrator.errors import InputError, InvalidValue, Keys, quoted, suggest
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.inputs import InputSpec
from orchestrator.spec.job.model import ModelSpec
from orchestrator.spec.job.settings import AutoTvm, Graph, Measure, Runner, Tuning, Verify
from orchestrator.spec.job.work_file import validate_work
from orchestrator.spec.kinds import kind_of
from orchestrator.spec.reader.document import read_document
from orchestrator.spec.reader.fields import Name, PoolKey
from orchestrator.spec.reader.section import Section
from orchestrator.spec.reader.source import SourceLines
from orchestrator.spec.reader.validation import explain
from orchestrator.spec.target.field import TargetField

SETTINGS = ("graph", "tuning", "runner", "measure", "verify")
"""The sections of a job that a matrix or a pipeline hands down to its jobs."""


def _known_pool(key: str, info: ValidationInfo) -> str:
    known = info.context.pool_keys if info.context else None
    if known is not None and key not in known:
        remedy = f"{suggest(key, known)} Another inventory is chosen with --devices FILE."
        raise InvalidValue(f"no device in the inventory has the key {quoted(key)}", remedy)
    return key


KnownPool = Annotated[PoolKey, AfterValidator(_known_pool)]


class PoolSpec(Section):
    key: KnownPool
    """A key of the inventory's devices."""
    target: TargetField | None = None
    """This pool's target, in place of the job's."""


def _pools(written: object) -> object:
    entries = written if isinstance(written, list | tuple) else [written]
    return [{"key": entry} if isinstance(entry, str) else entry for entry in entries]


Pools = Annotated[
    tuple[PoolSpec, ...],
    BeforeValidator(_pools, json_schema_input_type=Name | PoolSpec | list[Name | PoolSpec]),
]


class Job(Section):
    """A model to tune, verify and measure on pools of devices."""

    name: Name
    """What the job is called in results. By default, the file's name."""
    model: ModelSpec
    target: TargetField | None = None
    """The target of pools that name none. By default it is probed."""
    pools: Pools = Field(default="local", validation_alias="devices", validate_default=True)
    """A key of the inventory, or a list of keys or of {key, target}."""
    graph: Graph = Graph()
    tuning: Tuning = Tuning()
    runner: Runner = Runner()
    measure: Measure = Measure()
    verify: Verify = Verify()

    _source: SourceLines | None = PrivateAttr(default=None)

    @field_validator("pools")
    @classmethod
    def _fill_targets(cls, pools: Pools, info: ValidationInfo) -> Pools:
        if not pools:
            raise InvalidValue("the list is empty", "Name at least one key of the inventory.")
        target = info.data.get("target")
        filled = [pool.model_copy(update={"target": pool.target or target}) for pool in pools]
        for index, pool in enumerate(filled):
            if pool in filled[:index]:
                remedy = "Remove one, or give them different targets."
                raise InvalidValue(
                    f"the pool {quoted(pool.key)} is listed twice", remedy, at=(index,)
                )
        return tuple(filled)

    @property
    def layout(self) -> str:
        return self.graph.layout or ("NCHW" if self.tuning.tuner == "autotvm" else "NHWC")

    @property
    def has_a_file(self) -> bool:
        """Return whether the job was read from a job file."""
        return self._source is not None

    @property
    def file(self) -> Path:
        """The file that the job was read from, which may be its campaign's."""
        assert self._source
        return self._source.path

    def error_at(self, keys: Keys, cause: str, remedy: str = "") -> InputError:
        """Return an error on the line of the deepest of these keys that the job's file has."""
        if self._source is None:
            return InputError(cause, remedy)
        return self._source.error_at(keys, cause, remedy)

    def with_overrides(
        self, trials: int | None = None, time: float | str | None = None, tuner: str | None = None
    ) -> "Job":
        """Return the job with the command line's options in place of the file's."""
        options = {"trials": trials, "time": time, "tuner": tuner}
        given = {key: value for key, value in options.items() if value is not None}
        try:
            tuning = Tuning.model_validate({**dict(self.tuning), **given})
        except ValidationError as failure:
            refusal = explain(failure.errors()[0], {})
            raise InputError(f"--{refusal.at[0]}: {refusal.cause}", refusal.remedy) from None
        return self.model_copy(update={"tuning": tuning})


def load_job(path: Path, inventory: Inventory | None) -> Job:
    """Load a job's file. Without an inventory, its pools are not checked."""
    document = read_document(path)
    if kind_of(document) == "inventory":
        remedy = "Name a job, and give the inventory with --devices."
        raise document.source.error_at((), "this is an inventory, not a job", remedy)
    if kind_of(document) == "campaign":
        remedy = "A campaign cannot be part of another: name its jobs instead."
        raise document.source.error_at((), "this is a campaign, not a job", remedy)
    if kind_of(document) == "pipeline":
        remedy = "Give its file to `orchestrate run` itself, or name a job with one `model`."
        raise document.source.error_at(("stages",), "a pipeline cannot be used here", remedy)
    job = validate_work(Job, document, inventory, homes_of_keys())
    job._source = document.source
    return job


def homes_of_keys() -> dict[str, str]:
    sections: dict[str, type[Section]] = {
        "an input under `model.inputs`": InputSpec,
        "the `autotvm` section under `tuning`": AutoTvm,
        "the `graph` section": Graph,
        "the `verify` section": Verify,
        "the `measure` section": Measure,
        "the `runner` section": Runner,
        "the `model` section": ModelSpec,
        "the `tuning` section": Tuning,
        "the top level of the job": Job,
    }
    return {key: home for home, section in sections.items() for key in section.file_keys()}
