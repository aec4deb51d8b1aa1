"""`orchestrate check`: validate a file, and print it as it was understood."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.cli.options import DevicesOption, JsonOption
from orchestrator.cli.output import print_json, say


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An inventory or a job.")],
    devices: DevicesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Validate an inventory or a job, and print it as understood. Touches no device."""
    from orchestrator.spec.document import read_document
    from orchestrator.spec.kinds import kind_of

    kind = kind_of(read_document(file)) or "inventory"
    understood = _job(file, devices) if kind == "job" else _inventory(file)
    if as_json:
        print_json({"kind": kind, **understood})
    else:
        print(_as_yaml(understood), end="")
    say(f"{file} is a valid {kind}.")


def _inventory(file: Path) -> dict[str, Any]:
    from orchestrator.spec.inventory import load_inventory

    inventory = load_inventory(file).model_dump(mode="json", exclude_none=True)
    for device in inventory["devices"]:
        if variables := device.pop("env", None):
            device["env"] = dict.fromkeys(variables, "***")
    return {"inventory": inventory}


def _job(file: Path, devices: Path | None) -> dict[str, Any]:
    from orchestrator.spec.inventory import load_inventory
    from orchestrator.spec.job import load_job

    inventory = load_inventory(devices)
    job = load_job(file, inventory)

    # Only now, so that a mistake in the YAML is reported without waiting for ONNX to load.
    from orchestrator.models.prepare import describe_model

    inputs, outputs = describe_model(job)
    understood = job.model_dump(mode="json", exclude_none=True, exclude={"target"})
    understood["devices"] = understood.pop("pools")
    if job.tuning.trial_budget is not None:
        understood["tuning"]["trials"] = job.tuning.trial_budget
    return {
        "job": understood,
        "toolchain": job.tuning.toolchain,
        "pools": {pool.key: [d.name for d in inventory.pool(pool.key)] for pool in job.pools},
        "inputs": [asdict(tensor) for tensor in inputs],
        "outputs": [asdict(tensor) for tensor in outputs],
    }


def _as_yaml(document: dict[str, Any]) -> str:
    import yaml

    return yaml.safe_dump(
        document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
