"""The routes of the JSON API that change something. The guard has checked the token."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException
from fastapi.security import HTTPBearer

from orchestrator.runs.service.drain import LONGEST_REASON, drain_device, restore_device
from orchestrator.spec.inventory.inventory import load_inventory
from orchestrator.store.campaigns import find_campaign
from orchestrator.store.database import Database, StoreError
from orchestrator.store.queue.audit import record_action
from orchestrator.store.queue.lookup import Found, find_job, owner_of
from orchestrator.store.queue.tokens import Identity
from orchestrator.store.runs import find_run
from orchestrator.web.schemas import Done, Failure
from orchestrator.web.site import Admin, Reader, Site, ThisSite, User

router = APIRouter(dependencies=[Depends(HTTPBearer())], responses={"4XX": {"model": Failure}})

Reason = Annotated[str, Body(embed=True, max_length=LONGEST_REASON)]


@router.post("/runs/{run}/cancel", status_code=202)
def cancel_run(run: str, site: ThisSite, user: User, database: Reader) -> Done:
    """Ask a run to stop. Its trials are kept."""
    return cancel(site, user, Found(None, find_run(database, run)))


@router.post("/campaigns/{campaign}/cancel", status_code=202)
def cancel_campaign(campaign: str, site: ThisSite, user: User, database: Reader) -> Done:
    """Ask a campaign to stop. Its trials are kept."""
    return cancel(site, user, Found(None, find_campaign(database, campaign)))


@router.post("/devices/{name}/drain")
def drain(name: str, site: ThisSite, user: Admin, reason: Reason = "") -> Done:
    """Take a device of the inventory out of service, for every user."""
    drain_device(load_inventory(site.inventory_path), name, reason)
    _record(site, user, "drain", name, reason)
    return Done(message=f"{name} is drained")


@router.post("/devices/{name}/restore")
def restore(name: str, site: ThisSite, user: Admin) -> Done:
    """Bring a drained device back into service."""
    mark = restore_device(load_inventory(site.inventory_path), name).drain
    _record(site, user, "restore", name)
    if mark:
        raise HTTPException(409, f"{name} is still drained under another entry's name, {mark}")
    return Done(message=f"{name} is in service")


def cancel(site: Site, user: Identity, found: Found) -> Done:
    """Cancel what the user may: a submitter's own work, or any for an admin."""
    if site.service and found.work and not found.submission:
        database = site.service.database
        found = find_job(database, found.work.id, user.name, prefer_unfinished=True)
    if submission := found.submission:
        _check_owner(site, user, submission.id, submission.row["author"])
        if not submission.cancel(user.name):
            raise HTTPException(409, f"{submission.id} has already ended")
        is_stopping = submission.row["status"] == "running"
        return Done(message=f"{submission.id} is {'stopping' if is_stopping else 'cancelled'}")
    work = found.started_work()
    if not work.lock.is_held:
        raise HTTPException(409, f"{work.id} is not running")
    _check_owner(site, user, work.id, owner_of(work))
    work.lock.cancel(user.name)
    _record(site, user, "cancel", work.id)
    return Done(message=f"{work.id} is stopping")


def _check_owner(site: Site, user: Identity, subject: str, owner: str | None) -> None:
    if not (user.is_admin or owner == user.name):
        _record(site, user, "refused", subject, "cancel")
        whose = f"{owner}'s" if owner else "not from the queue"
        raise HTTPException(
            403, f"{subject} is {whose}, so only its owner or an admin may cancel it"
        )


def _record(site: Site, user: Identity, action: str, subject: str, detail: str = "") -> None:
    # The action has been taken, and stands even if the store cannot be written.
    with suppress(StoreError), Database(site.home) as database:
        record_action(database, user.name, action, subject, detail)
