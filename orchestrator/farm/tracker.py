"""The tracker of a farm: launched here or over SSH, or one that already runs."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from orchestrator.farm.errors import DeviceError, StepError, blame
from orchestrator.farm.keeper import Keeper, Notify
from orchestrator.farm.service import Service, python_command
from orchestrator.farm.tracker_client import registrations
from orchestrator.farm.transports.base import LOOPBACK
from orchestrator.farm.transports.local import LocalTransport
from orchestrator.farm.transports.relay import Relay, dial_tcp
from orchestrator.farm.transports.ssh import SshTransport
from orchestrator.spec.inventory import TrackerSpec
from orchestrator.toolchains.discovery import Toolchain

NAME = "tracker"


class Tracker:
    def __init__(
        self,
        spec: TrackerSpec,
        toolchain: Toolchain,
        log: Path,
        notify: Notify,
        on_launch: Callable[[], None],
    ) -> None:
        """`on_launch` is called each time a new tracker, which knows no server, has come up."""
        self._spec = spec
        self._toolchain = toolchain
        self._log = log
        self._on_launch = on_launch
        self._relay = Relay(partial(dial_tcp, *spec.address) if spec.address else None)
        self.local_port = self._relay.port
        """Leads to the tracker from this machine's loopback, for the devices' reverse tunnels."""
        self.address = spec.address or (LOOPBACK, self.local_port)
        self._keeper = None if spec.address else Keeper(NAME, self._launch, notify)

    def failure(self) -> DeviceError | None:
        """Waits until the tracker is up, or known not to come up."""
        if self._keeper:
            return self._keeper.first_failure()
        try:
            registrations(self.address)
        except StepError as error:
            return blame(NAME, error)
        return None

    def close(self) -> None:
        if self._keeper:
            self._keeper.stop()
        self._relay.close()

    @contextmanager
    def _launch(self, cancelled: threading.Event) -> Iterator[Service]:
        spec = self._spec
        python = spec.python or ("python3" if spec.login else str(self._toolchain.python))
        launcher = python_command(python, "tracker", isolated=not (spec.python or spec.login))
        command = f"exec {launcher} {spec.rpc_port or 0}"
        with (
            closing(SshTransport(spec.login) if spec.login else LocalTransport()) as transport,
            closing(Service(transport, command, self._log)) as service,
        ):
            port = service.wait_until(lambda: _announced_port(service), cancelled)
            self._relay.dial = transport.forward(port)
            try:
                _check_tunnel(self.address)
                self._on_launch()
                yield service
            finally:
                self._relay.dial = None


def _announced_port(service: Service) -> int | None:
    found = re.search(r"listening on port (\d+)", "\n".join(list(service.last_lines)))
    return int(found[1]) if found else None


def _check_tunnel(address: tuple[str, int]) -> None:
    try:
        registrations(address)
    except StepError:
        cause = "the tracker is running, but does not answer through its tunnel"
        raise StepError("tunnel", cause, "Set `AllowTcpForwarding yes` for its sshd.") from None
