"""Turns surveyed devices into running, registered RPC servers."""

import ipaddress
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from orchestrator.errors import UnavailableError
from orchestrator.farm.errors import blame
from orchestrator.farm.keeper import Notify
from orchestrator.farm.pool import Pool, ServedDevice
from orchestrator.farm.programs import ProgramChooser
from orchestrator.farm.server import Server, ServerPlan
from orchestrator.farm.survey import Surveyed
from orchestrator.farm.tracker import Tracker
from orchestrator.farm.tracker_client import registered_under
from orchestrator.messages.endpoint import Endpoint
from orchestrator.spec.inventory import Inventory, TrackerDevice
from orchestrator.toolchains.discovery import Toolchain


class Farm:
    """Owns the tracker and every pool served through it.

    `notify` hears the states "building", "pushing", "ready", "restarting" and "down", of the
    devices and of "tracker".
    """

    def __init__(
        self, inventory: Inventory, toolchain: Toolchain, log_dir: Path, notify: Notify
    ) -> None:
        self._inventory = inventory
        self._toolchain = toolchain
        self._log_dir = log_dir
        self._notify = notify
        self._tracker: Tracker | None = None
        self._pools: list[Pool] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in self._pools:
            pool.close()
        if self._tracker:
            self._tracker.close()

    def serve(
        self, surveyed: Sequence[Surveyed], *, opencl: bool = False, compiler: str | None = None
    ) -> Pool:
        """Returns once each device has registered or failed. Raises only if the tracker fails."""
        pool = Pool()
        pool.failures += [found.error for found in surveyed if found.error]
        usable = [found for found in surveyed if not found.error]
        if not usable:
            return pool
        self._pools.append(pool)
        chooser = ProgramChooser(self._toolchain, opencl, compiler)
        with ExitStack() as on_failure:
            on_failure.callback(pool.close)
            tracker = self._running_tracker()
            for found in usable:
                try:
                    self._add(found, pool, tracker, chooser)
                except UnavailableError as error:
                    pool.failures.append(blame(found.spec.name, error))
            for server in pool.servers:
                if failure := server.failure():
                    pool.failures.append(failure)
                else:
                    pool.devices.append(ServedDevice(server.endpoint, server.restart))
            on_failure.pop_all()
        return pool

    def _running_tracker(self) -> Tracker:
        if not self._tracker:
            self._log_dir.mkdir(parents=True, exist_ok=True)
            log = self._log_dir / "tracker.log"
            self._tracker = Tracker(
                self._inventory.tracker, self._toolchain, log, self._notify, self._register_again
            )
        if failure := self._tracker.failure():
            raise failure
        return self._tracker

    def _register_again(self) -> None:
        """Not every kind of server finds its way back to a tracker by itself."""
        for pool in self._pools:
            for server in pool.servers:
                server.restart("the tracker was restarted")

    def _add(self, found: Surveyed, pool: Pool, tracker: Tracker, chooser: ProgramChooser) -> None:
        device = found.spec
        if isinstance(device, TrackerDevice):
            pool.devices += self._already_registered(device, tracker.address)
        elif hardware := found.hardware:
            say = partial(self._notify, device.name, "building")
            plan = ServerPlan(device, hardware, found, chooser.choose(device, hardware, found, say))
            pool.servers.append(Server(plan, tracker, self._log_dir, self._notify))

    def _already_registered(
        self, device: TrackerDevice, address: tuple[str, int]
    ) -> list[ServedDevice]:
        servers = registered_under(device.key, address)
        served = []
        for number, server in enumerate(servers, 1):
            name = f"{device.name}-{number}" if len(servers) > 1 else device.name
            endpoint = Endpoint(
                name=name,
                tracker_host=address[0],
                tracker_port=address[1],
                key=device.key,
                tunnel_port=None,
                hardware_id=f"{address[0]}:{address[1]}/{device.key}/{number}",
                on_host=_is_loopback(address[0]) and _is_loopback(server.host),
                emulated=False,
            )
            served.append(ServedDevice(endpoint, partial(self._cannot_restart, name)))
        return served

    def _cannot_restart(self, name: str, reason: str) -> None:
        self._notify(name, "down", f"{reason}; only whoever started its server can restart it")


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
