"""The dependencies that routes take: the dashboard's settings, and a read-only store."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from orchestrator.errors import InputError
from orchestrator.spec.inventory.devices import Device
from orchestrator.store.database import Database
from orchestrator.store.queue.tokens import Identity
from orchestrator.store.summaries.devices import DeviceSummary, device_summaries
from orchestrator.web.access import Access
from orchestrator.web.service import Service

DEFAULT_HOURS = 24


@dataclass(frozen=True)
class Site:
    home: Path
    inventory_path: Path | None
    devices: tuple[Device, ...]
    """The inventory's devices at the start."""
    access: Access
    service: Service | None = None

    @property
    def listed(self) -> tuple[Device, ...]:
        """The devices to show even if nothing has seen them yet."""
        devices = self.service.inventory.last_good.devices if self.service else self.devices
        # A tracker's servers get their names only when a run finds them.
        return tuple(device for device in devices if device.transport != "tracker")

    def device(self, database: Database, name: str) -> DeviceSummary:
        for device in device_summaries(database, self.listed):
            if device.name == name:
                return device
        raise InputError(f"there is no device {name!r}", "The farm's page lists them.")


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]


def _reader(site: ThisSite) -> Iterator[Database]:
    with Database(site.home, read_only=True) as database:
        yield database


async def _service(site: ThisSite) -> Service:
    if site.service is None:
        raise HTTPException(404, "this is a dashboard without a queue. Start `orchestrate serve`")
    return site.service


ThisService = Annotated[Service, Depends(_service)]


def _user(request: Request, site: ThisSite) -> Identity:
    user = site.service.access.visitor(request) if site.service else site.access.actor(request)
    if user is None:  # It was revoked a moment ago.
        raise HTTPException(401, "the token is missing or wrong")
    return user


def _admin(user: Annotated[Identity, Depends(_user)]) -> Identity:
    if not user.is_admin:
        raise HTTPException(403, f"only an admin may do that, and {user.name} is a {user.role}")
    return user


User = Annotated[Identity, Depends(_user)]
Admin = Annotated[Identity, Depends(_admin)]
Reader = Annotated[Database, Depends(_reader)]
Hours = Annotated[int, Query(ge=1, le=72, description="How far to look back.")]
