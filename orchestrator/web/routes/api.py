"""The read-only routes of the JSON API."""

import time
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response
from pydantic import TypeAdapter

from orchestrator import SCHEMA_VERSION
from orchestrator.store.campaigns import find_campaign
from orchestrator.store.documents import RunDocument, run_document
from orchestrator.store.results import Document
from orchestrator.store.runs import all_runs, find_run
from orchestrator.store.summaries.campaigns import campaign_summaries, campaign_summary
from orchestrator.store.summaries.devices import device_summaries
from orchestrator.store.summaries.history import QUANTITIES, events_of, readings_of
from orchestrator.store.summaries.series import all_series
from orchestrator.store.summaries.tuning import tuning_summary
from orchestrator.web import schemas
from orchestrator.web.site import DEFAULT_HOURS, Hours, Reader, ThisSite

router = APIRouter(responses={"4XX": {"model": schemas.Failure}})

Limit = Annotated[int, Query(ge=1, le=100)]
Offset = Annotated[int, Query(ge=0)]

_EVENTS = 200
_DOCUMENT = TypeAdapter(Document)


@router.get("/devices")
def devices(database: Reader, site: ThisSite) -> schemas.Devices:
    """Every device as it is now, or as it was last heard of."""
    return schemas.Devices(devices=device_summaries(database, site.listed))


@router.get("/devices/{name}")
def device(
    name: str, database: Reader, site: ThisSite, hours: Hours = DEFAULT_HOURS
) -> schemas.OneDevice:
    """One device, with its latest changes of state and its readings."""
    now = time.time()
    return schemas.OneDevice(
        device=site.device(database, name),
        events=events_of(database, name, _EVENTS, only_faults=False),
        readings={q: readings_of(database, name, q, now - 3600 * hours, now) for q in QUANTITIES},
    )


@router.get("/runs", response_model=schemas.Runs)
def runs(database: Reader, limit: Limit = 50, offset: Offset = 0) -> Response:
    """The newest runs first, as `orchestrate status --json` gives them."""
    every = all_runs(database)
    documents = [run_document(each).as_json() for each in every[offset : offset + limit]]
    listing = {"schema_version": SCHEMA_VERSION, "total": len(every), "runs": documents}
    # The standard library takes several times as long over so many floats.
    return Response(_DOCUMENT.dump_json(listing), media_type="application/json")


@router.get("/runs/{run}", response_model=RunDocument)
def run(run: str, database: Reader) -> JSONResponse:
    """A run by its id or its job's name, as `orchestrate status RUN --json` gives it."""
    return JSONResponse(run_document(find_run(database, run)).as_json())


@router.get("/runs/{run}/tuning")
def tuning(run: str, database: Reader) -> schemas.RunTuning:
    """A run's latency curve, tasks, failures and use of time."""
    return schemas.RunTuning(tuning=list(map(tuning_summary, find_run(database, run).pool_runs)))


@router.get("/campaigns")
def campaigns(database: Reader, limit: Limit = 50, offset: Offset = 0) -> schemas.Campaigns:
    """The newest campaigns first."""
    every = campaign_summaries(database)
    return schemas.Campaigns(total=len(every), campaigns=every[offset : offset + limit])


@router.get("/campaigns/{campaign}")
def campaign(campaign: str, database: Reader) -> schemas.OneCampaign:
    """A campaign by its id or its name."""
    return schemas.OneCampaign(campaign=campaign_summary(find_campaign(database, campaign)))


@router.get("/series")
def series(database: Reader) -> schemas.AllSeries:
    """Every result, by model and pool."""
    return schemas.AllSeries(series=all_series(database))
