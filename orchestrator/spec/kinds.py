"""Tells the kinds of file apart."""

from typing import Literal

from orchestrator.spec.document import Document

Kind = Literal["inventory", "job"]


def kind_of(document: Document) -> Kind | None:
    """None when the keys give no hint."""
    keys = document.data.keys()
    if keys & {"model", "tuning", "runner", "measure"}:
        return "job"
    if "jobs" in keys:
        cause = "this is a campaign, and campaigns are not supported yet"
        raise document.source.error_at(("jobs",), cause, "Run its jobs one by one.")
    devices = document.data.get("devices")
    entries = devices if isinstance(devices, list) else []
    if keys & {"tracker", "toolchains", "defaults"} or any(
        isinstance(entry, dict) and entry.keys() & {"name", "transport"} for entry in entries
    ):
        return "inventory"
    return "job" if keys & {"name", "target"} else None
