"""The top-level documents of the API. A run's document is in store/documents.py."""

import json
from typing import Literal

from pydantic import BaseModel

from orchestrator import SCHEMA_VERSION
from orchestrator.store.documents import RunDocument
from orchestrator.store.queue.summary import SubmissionSummary
from orchestrator.store.results import Document
from orchestrator.store.status import RunStage, RunStatus
from orchestrator.store.summaries.campaigns import CampaignSummary
from orchestrator.store.summaries.devices import DeviceSummary
from orchestrator.store.summaries.history import Event
from orchestrator.store.summaries.series import Series
from orchestrator.store.summaries.tuning import TuningSummary

# Generated clients name their types after the published schemas, so those names stay when a class
# is renamed.
_PUBLISHED_NAMES = {
    "PoolResult": "Result",
    "PoolRunSummary": "PartSummary",
    "SeriesPoint": "Outcome",
    "StateChange": "DeviceState",
    "Trials": "TrialCounts",
    "VariantResult": "Variant",
}


class Versioned(BaseModel):
    schema_version: int = SCHEMA_VERSION


class Failure(Versioned):
    status: Literal["failed"]
    error: str


class Runs(Versioned):
    total: int
    runs: list[RunDocument]


class RunTuning(Versioned):
    """The tuning of a run, with one entry for each of its results."""

    tuning: list[TuningSummary]


class Campaigns(Versioned):
    total: int
    campaigns: list[CampaignSummary]


class OneCampaign(Versioned):
    campaign: CampaignSummary


class Devices(Versioned):
    devices: list[DeviceSummary]


class OneDevice(Versioned):
    """A device with its history. Each reading is a time and a value."""

    device: DeviceSummary
    events: list[Event]
    readings: dict[str, list[tuple[float, float]]]


class AllSeries(Versioned):
    series: list[Series]


class Jobs(Versioned):
    jobs: list[SubmissionSummary]


class Log(Versioned):
    """A part of a log, with the offset at which the next begins."""

    text: str
    offset: int
    will_grow: bool


class Audit(Versioned):
    actions: list[Document]


class Done(Versioned):
    message: str


def with_published_names(openapi: Document) -> Document:
    """Return an OpenAPI document in which each schema has its published name."""
    text = json.dumps(openapi)
    for name, published in _PUBLISHED_NAMES.items():
        text = text.replace(f'"{name}": ', f'"{published}": ').replace(
            f'/{name}"', f'/{published}"'
        )
    renamed: Document = json.loads(text)
    schemas = renamed["components"]["schemas"]
    for published in _PUBLISHED_NAMES.values():
        schemas[published]["title"] = published
    for enum in (RunStage, RunStatus):  # Fields of these types have inline schemas.
        schemas.pop(enum.__name__, None)
    return renamed
