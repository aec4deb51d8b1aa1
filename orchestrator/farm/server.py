"""One device's RPC server: pushed, started, tunnelled, registered, and kept running."""

import random
import re
import secrets
import shlex
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.farm.connect import ManagedDevice, connect
from orchestrator.farm.emulation import emulator_command
from orchestrator.farm.errors import DeviceError, StepError
from orchestrator.farm.hardware import Hardware
from orchestrator.farm.keeper import Keeper, Notify
from orchestrator.farm.probe import own_machine_id
from orchestrator.farm.programs import Program, PythonServer
from orchestrator.farm.push import push_bundle
from orchestrator.farm.service import Service, python_command
from orchestrator.farm.survey import Surveyed
from orchestrator.farm.tracker import Tracker
from orchestrator.farm.tracker_client import registrations
from orchestrator.farm.transports.base import LOOPBACK, Transport
from orchestrator.farm.transports.relay import Relay
from orchestrator.farm.transports.script import path_word
from orchestrator.messages.endpoint import Endpoint

# Below the range that Linux hands to outgoing connections.
_PORTS = range(20000, 32000)
_PORT_ATTEMPTS = 4


@dataclass(frozen=True)
class ServerPlan:
    device: ManagedDevice
    hardware: Hardware
    found: Surveyed
    program: Program


class Server:
    """Starts in the background."""

    def __init__(self, plan: ServerPlan, tracker: Tracker, log_dir: Path, notify: Notify) -> None:
        device, machine = plan.device, plan.hardware.machine_id
        plain_name = re.sub(r"[^\w.-]", "_", device.name, flags=re.ASCII)
        self._plan = plan
        self._tracker = tracker
        self._log = log_dir / f"server-{plain_name}.log"
        self._notify = notify
        self._relay = Relay()
        self.endpoint = Endpoint(
            name=device.name,
            tracker_host=tracker.address[0],
            tracker_port=tracker.address[1],
            # A tracker can only be asked by key, so each device needs its own.
            key=f"{plain_name}.{secrets.token_hex(4)}",
            tunnel_port=self._relay.port,
            hardware_id=f"{machine}/{device.slot}" if device.slot else machine,
            on_host=machine == own_machine_id(),
            emulated=plan.found.emulated,
        )
        self._keeper = Keeper(device.name, self._launch, notify)

    def failure(self) -> DeviceError | None:
        """Waits until the server has registered for the first time, or has failed to."""
        return self._keeper.first_failure()

    def restart(self, reason: str) -> None:
        self._keeper.restart(reason)

    def ask_to_stop(self) -> None:
        self._keeper.ask_to_stop()

    def close(self) -> None:
        self._keeper.stop()
        self._relay.close()

    @contextmanager
    def _launch(self, cancelled: threading.Event) -> Iterator[Service]:
        plan = self._plan
        with closing(plan.found.take_transport() or connect(plan.device)) as transport:
            command = (
                f"{self._program(transport)} server --host={LOOPBACK} --key={self.endpoint.key}"
                f" --tracker={LOOPBACK}:{transport.reverse(self._tracker.local_port)}"
                ' --work-dir="$work/rpc"'
            )
            with closing(self._start(transport, command, cancelled)) as service:
                try:
                    yield service
                finally:
                    self._relay.dial = None

    def _program(self, transport: Transport) -> str:
        """The command up to the server's own arguments."""
        plan = self._plan
        words = ["exec"]
        if affinity := plan.found.affinity:
            # A mask, since toybox's taskset takes no list.
            words.append(f"taskset {sum(1 << core for core in set(affinity)):x}")
        if isinstance(plan.program, PythonServer):
            python, isolated = plan.program.python, plan.program.isolated
            return " ".join([*words, python_command(python, "server", isolated=isolated)])
        chosen_cache = plan.device.env.get("ORCHESTRATE_CACHE")
        cache_dir = path_word(chosen_cache) if chosen_cache else transport.cache_dir
        folder = shlex.quote(push_bundle(transport, plan.program, cache_dir, self._tell_of_push))
        if plan.found.emulated and plan.hardware.emulator:
            words.append(emulator_command(plan.hardware.emulator))
        # A user's own server need not have an rpath.
        libraries = f'LD_LIBRARY_PATH={folder}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
        return f"export {libraries}; {' '.join(words)} {folder}/tvm_rpc"

    def _tell_of_push(self, size: int) -> None:
        self._notify(self.endpoint.name, "pushing", f"the runtime, {size / 1e6:.1f} MB")

    def _start(self, transport: Transport, command: str, cancelled: threading.Event) -> Service:
        fixed_port = self._plan.device.rpc_port
        *first_tries, last_try = (
            [fixed_port] if fixed_port else random.sample(_PORTS, _PORT_ATTEMPTS)
        )
        for port in first_tries:
            try:
                return self._start_on(port, transport, command, cancelled)
            except StepError as error:
                if error.step != "port taken":
                    raise
        return self._start_on(last_try, transport, command, cancelled)

    def _start_on(
        self, port: int, transport: Transport, command: str, cancelled: threading.Event
    ) -> Service:
        service = Service(
            transport,
            f"{command} --port={port} --port-end={port + 1}",
            self._log,
            env=self._environment(),
            work_dir=self._plan.device.work_dir,
        )
        with ExitStack() as on_failure:
            on_failure.callback(service.close)
            # Before it registers, as a waiting client is sent here the moment it does.
            self._relay.dial = transport.forward(port)
            service.wait_until(lambda: self._is_registered(port), cancelled)
            on_failure.pop_all()
        return service

    def _environment(self) -> dict[str, str]:
        device, found = self._plan.device, self._plan.found
        env = {"TVM_NUM_THREADS": str(found.threads)}
        if found.affinity or device.slot or found.emulated:
            # TVM would pin its threads to the machine's first cores, whatever it was given.
            env["TVM_BIND_THREADS"] = "0"
        return env | dict(device.env)

    def _is_registered(self, port: int) -> bool:
        return any(
            server.key == self.endpoint.key and server.port in (port, None)
            for server in registrations(self._tracker.address)
        )
