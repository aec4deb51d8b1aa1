"""Tells the kinds of file apart."""

from typing import Literal

from orchestrator.spec.document import Document

Kind = Literal["inventory", "job", "campaign"]


def kind_of(document: Document) -> Kind | None:
    """None when the keys give no hint."""
    keys = document.data.keys()
    if keys & {"jobs", "matrix"}:
        return "campaign"
    if keys & {"model", "tuning", "runner", "measure"}:
        return "job"
    if keys & {"until", "notify", "job"}:
        return "campaign"
    devices = document.data.get("devices")
    entries = devices if isinstance(devices, list) else []
    if keys & {"tracker", "toolchains", "defaults"} or any(
        isinstance(entry, dict) and entry.keys() & {"name", "transport"} for entry in entries
    ):
        return "inventory"
    return "job" if keys & {"name", "target"} else None
