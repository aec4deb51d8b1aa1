"""The builders and devices of one pool."""

import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from orchestrator.engine.backend import Backend
from orchestrator.engine.measure.baselines import BaselineTimer
from orchestrator.engine.measure.builder import Builder
from orchestrator.engine.measure.builders import Builders
from orchestrator.engine.measure.cluster import ClusterBuilder
from orchestrator.engine.measure.device import Device
from orchestrator.engine.measure.device_runner import DeviceRunner
from orchestrator.engine.measure.device_tasks import DeviceTask, DeviceTaskQueue
from orchestrator.engine.measure.drift import Drift
from orchestrator.engine.measure.host_gate import HostGate
from orchestrator.engine.measure.search_workers import SearchWorkers
from orchestrator.engine.measure.session import SessionConfig
from orchestrator.engine.measure.threads import counting_build_fn
from orchestrator.engine.measure.workers import ForkServer, Worker
from orchestrator.messages.protocol import Attach, Event

T = TypeVar("T")

_IDLE_CHECK_SECONDS = 4
_IDLE_CHECKS_PER_SECOND = 4  # In the whole pool.


class Measurer:
    def __init__(
        self,
        backend: Backend,
        request: Attach,
        fork_server: ForkServer,
        scratch: Path,
        gate: HostGate,
        emit: Callable[[Event], None],
    ) -> None:
        build_target = request.build_target
        self.build_target = build_target
        self.target = build_target.target
        self.scratch = scratch
        self.emit = emit
        self.gate = gate
        self.baselines = BaselineTimer(emit)
        on_host = [Builder(fork_server, gate) for _ in range(request.build_workers)]
        self.builders = Builders(on_host, scratch, build_target)
        self.search_workers = SearchWorkers(fork_server, request.build_workers)
        self.drift = Drift(request.calibration_seconds, emit)
        self.times_on_host = any(endpoint.on_host for endpoint in request.endpoints)

        kind = build_target.target["kind"]
        build_fn = backend.calibration_kernel(build_target)
        calibration_kernel = self.builders.submit(build_fn).result()
        if request.dask_client_command:
            sample = build_fn, calibration_kernel.path
            self.builders.use(
                ClusterBuilder(request.dask_client_command, build_target.link_command, sample, emit)
            )
        counter = None
        if kind == "llvm" and any(each.tunnel_port is None for each in request.endpoints):
            counter = self.builders.submit(counting_build_fn(build_target.target)).result()
        device_kind = "cpu" if kind == "llvm" else kind
        config = SessionConfig(
            backend, device_kind, calibration_kernel, request.timing, build_target, counter
        )
        self._device_tasks = DeviceTaskQueue()
        hardware: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.runners = {
            endpoint.name: DeviceRunner(
                Device(endpoint, config, Worker(fork_server)),
                self._device_tasks,
                hardware[endpoint.hardware_id],
                gate,
                emit,
                idle_check_seconds=max(
                    _IDLE_CHECK_SECONDS, len(request.endpoints) / _IDLE_CHECKS_PER_SECOND
                ),
            )
            for endpoint in request.endpoints
        }

    @property
    def device_count(self) -> int:
        """The number of devices in service, or 1 if there is none."""
        return max(1, sum(runner.in_use for runner in self.runners.values()))

    def send(self, work: Callable[[Device], T], only_on: str | None = None) -> DeviceTask[T]:
        """Queue work for a device. It has no timeout: the controller decides when to give up."""
        device_task = DeviceTask(work, only_on)
        self._device_tasks.put(device_task)
        return device_task
