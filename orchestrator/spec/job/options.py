"""Applies command-line options to a job, and makes the default job for a model's file."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from orchestrator.errors import InputError, quoted
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.spec.job.dimensions import DimensionsField
from orchestrator.spec.job.inputs import InputSpec
from orchestrator.spec.job.job import Job, PoolSpec
from orchestrator.spec.job.model import ModelSpec
from orchestrator.spec.reader.fields import as_name
from orchestrator.spec.reader.section import Reading, Section
from orchestrator.spec.reader.validation import explain

S = TypeVar("S", bound=Section)

_URL = re.compile(r"\w+://")
MODEL_SUFFIXES = (".onnx", ".tflite", ".lite", ".pt", ".pt2", ".pth")
_DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")
_BINARY = re.compile(r"[\x00-\x08]")


def is_a_model(written: str) -> bool:
    """Tell a model's file or address from a YAML file, by its name or else by its first bytes."""
    path = Path(written)
    if _URL.match(written) or path.suffix.lower() in MODEL_SUFFIXES:
        return True
    try:
        if path.suffix.lower() in _DOCUMENT_SUFFIXES or not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(256)
    except OSError:
        return False
    return bool(_BINARY.search(head.decode(json.detect_encoding(head), errors="replace")))


def default_job(written: str, inventory: Inventory) -> Job:
    """Return the job for a model's file: on the inventory's only pool, or else on `local`."""
    if not (_URL.match(written) or Path(written).expanduser().exists()):
        raise InputError(f"there is no model file {written}", "Check the path.")
    model = _validated(ModelSpec, {"path": written}, Reading(Path.cwd()), written)
    assert model.path
    keys = inventory.pool_keys
    pool = keys[0] if len(keys) == 1 else "local"
    return Job.model_validate({"name": as_name(model.path.stem), "model": model, "devices": pool})


@dataclass(frozen=True)
class JobOptions:
    """The options that replace a job's pools, its dimensions' sizes and its inputs' shapes."""

    on: Sequence[str] = ()
    dimensions: Mapping[str, object] = field(default_factory=dict)
    shapes: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        on: Sequence[str] | None,
        dimensions: Sequence[str] | None,
        shapes: Sequence[str] | None,
    ) -> "JobOptions":
        """Read the values of --on, --dimension and --input."""
        sizes = _by_name(dimensions or (), "--dimension", "NAME=32, or NAME=32,128 for variants")
        return cls(
            on or (),
            {name: _one_or_a_list(text) for name, text in sizes.items()},
            _by_name(shapes or (), "--input", "NAME=1x3x224x224"),
        )

    @property
    def are_given(self) -> bool:
        return bool(self.on or self.dimensions or self.shapes)

    def applied_to(self, job: Job, inventory: Inventory) -> Job:
        reading = Reading(Path.cwd(), inventory.allowed_pool_keys)
        dimensions = {"dimensions": {**job.model.dimensions, **self.dimensions}}
        sizes = _validated(_Sizes, dimensions, reading, "--dimension").dimensions
        inputs = dict(job.model.inputs)
        for name, written in self.shapes.items():
            shape = _validated(InputSpec, {"shape": written}, reading, f"--input {name}").shape
            inputs[name] = inputs.get(name, InputSpec()).model_copy(update={"shape": shape})
        model = job.model.model_copy(update={"dimensions": sizes, "inputs": inputs})
        return job.model_copy(update={"model": model, "pools": self._pools(job, reading)})

    def _pools(self, job: Job, reading: Reading) -> tuple[PoolSpec, ...]:
        """Return the pools of --on. A pool that the job lists keeps its targets from there."""
        known = reading.pool_keys
        if not (self.on or job.has_a_file or known is None or job.pools[0].key in known):
            remedy = f"Name one with --on: {', '.join(known)}."
            raise InputError("the inventory has several pools, and none is `local`", remedy)
        pools: list[PoolSpec] = []
        for key in dict.fromkeys(self.on):
            named = _validated(PoolSpec, {"key": key, "target": job.target}, reading, "--on")
            pools += [pool for pool in job.pools if pool.key == named.key] or [named]
        return tuple(pools) or job.pools


class _Sizes(Section):
    dimensions: DimensionsField


def _by_name(written: Sequence[str], option: str, form: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in written:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not (name and value) or "=" in name:
            remedy = f"Write {option} {form}, and repeat the option for each name."
            raise InputError(f"{option}: {quoted(text)} is not one name and its value", remedy)
        if name in values:
            raise InputError(f"{option}: {quoted(name)} is given twice", f"Write {form}.")
        values[name] = value
    return values


def _one_or_a_list(text: str) -> str | list[str]:
    is_a_list = "," in text or text.startswith("[")
    return (
        [part.strip() for part in text.strip("[]").split(",") if part.strip()]
        if is_a_list
        else text
    )


def _validated(section: type[S], data: dict[str, Any], reading: Reading, label: str) -> S:
    try:
        return section.model_validate(data, context=reading, by_name=False)
    except ValidationError as failure:
        refusal = explain(failure.errors()[0], {})
        name = f" {refusal.at[1]}" if refusal.at[0:1] == ("dimensions",) and refusal.at[1:] else ""
        raise InputError(f"{label}{name}: {refusal.cause}", refusal.remedy) from None
