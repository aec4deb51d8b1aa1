"""Running several things side by side, sharing the devices, this machine, and the time there is."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import psutil

from orchestrator.spec.inventory import AdbDevice, Device, SshDevice, TrackerDevice

T = TypeVar("T")

_MEMORY_PER_ENGINE = 2 << 30
_MEMORY_PER_BUILD_WORKER = 512 << 20


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    by_memory = psutil.virtual_memory().available // _MEMORY_PER_BUILD_WORKER
    return max(1, min(cores or 1, by_memory))


@dataclass(frozen=True)
class Share:
    """What one piece of work may use."""

    cores: int = field(default_factory=_usable_cores)
    finish_by: float | None = None
    """When its result should be stored."""
    give_up_at: float | None = None
    """When it stops waiting for a device: the end of the whole campaign."""


@dataclass(frozen=True)
class Claim(Generic[T]):
    """A piece of work. Two that name the same hardware run one after the other."""

    work: Callable[[Share], T]
    hardware: frozenset[str]
    priority: float = 1


def hardware_of(devices: Iterable[Device]) -> frozenset[str]:
    """As far as the inventory tells. Where it misleads, the devices' leases keep runs apart."""

    def place(device: Device) -> str:
        if isinstance(device, TrackerDevice):
            return f"tracker {device.key}"
        if isinstance(device, SshDevice):
            return f"ssh {device.host} {device.port} {device.slot}"
        if isinstance(device, AdbDevice):
            return f"adb {device.serial} {device.slot}"
        return f"local {device.slot}"

    return frozenset(map(place, devices))


def lanes_for(claims: Sequence[Claim[T]], whole: Share) -> int:
    """How many engines can run at once, within this machine's cores and memory."""
    by_memory = psutil.virtual_memory().available // _MEMORY_PER_ENGINE
    by_hardware = len({claim.hardware for claim in claims})
    return max(1, min(whole.cores, by_memory, by_hardware))


def fraction_of_time(
    claim: Claim[T], waiting: Sequence[Claim[T]], all_left: float, lanes: int
) -> float:
    """Of the time that remains, by priority: among its rivals for hardware, and for a lane."""
    rivals = sum(other.priority for other in waiting if other.hardware & claim.hardware)
    for_hardware = claim.priority / (claim.priority + rivals)
    return min(for_hardware, lanes * claim.priority / all_left) if waiting else 1.0


def run_side_by_side(claims: Sequence[Claim[T]], whole: Share) -> list[T]:
    """Higher priorities start first. What one leaves of its time goes to those after it."""
    lanes = lanes_for(claims, whole)
    waiting = sorted(range(len(claims)), key=lambda n: -claims[n].priority)
    running: set[int] = set()
    results: dict[int, T] = {}
    finished: queue.SimpleQueue[tuple[int, T | BaseException]] = queue.SimpleQueue()

    def work(number: int, share: Share) -> None:
        try:
            finished.put((number, claims[number].work(share)))
        except BaseException as bug:  # noqa: BLE001 (raised again in the caller's thread)
            finished.put((number, bug))

    while waiting or running:
        for number in list(waiting):
            claim = claims[number]
            if len(running) == lanes or any(claim.hardware & claims[n].hardware for n in running):
                continue
            waiting.remove(number)
            running.add(number)
            all_left = sum(claims[n].priority for n in [*waiting, *running])
            fraction = fraction_of_time(claim, [claims[n] for n in waiting], all_left, lanes)
            now = time.time()
            finish_by = whole.finish_by and now + (whole.finish_by - now) * fraction
            share = Share(math.ceil(whole.cores / lanes), finish_by, whole.give_up_at)
            threading.Thread(target=work, args=(number, share), daemon=True).start()
        number, outcome = finished.get()
        if isinstance(outcome, BaseException):
            raise outcome
        running.remove(number)
        results[number] = outcome
    return [results[number] for number in range(len(claims))]
