"""A board for faults to strike: an sshd that can go away and come back, and its servers."""

import contextlib
import signal
import subprocess
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from tests.support.namespaces import Namespace, namespace
from tests.support.processes import wait_for
from tests.support.programs import require
from tests.support.sshd import Sshd, running_sshd

MAX_TEMPERATURE = 70
COOL, HOT = 40, 90


class Board:
    def __init__(self, sshd: Sshd) -> None:
        self.sshd = sshd
        self.address = "127.0.0.1"
        self.network: Namespace | None = None

    @property
    def login(self) -> dict[str, object]:
        return {**self.sshd.login, "host": self.address}

    def device(self, name: str, key: str, **keys: object) -> dict[str, object]:
        """An inventory's entry for one slot of this board."""
        self.set_temperature(name, COOL)
        return {
            "name": name,
            "key": key,
            "transport": "ssh",
            **self.login,
            "slot": name,
            "threads": 1,
            "max_temperature": MAX_TEMPERATURE,
            "temperature_file": str(self._thermometer(name)),
            **keys,
        }

    def set_temperature(self, device: str, celsius: int) -> None:
        draft = self.sshd.folder / "temperature"
        draft.write_text(f"{celsius * 1000}\n")
        draft.replace(self._thermometer(device))

    def processes(self, containing: str = "") -> list[psutil.Process]:
        """Those that were started through its sshd."""
        return list(self.sshd.mark.processes(containing))

    def connections(self) -> list[psutil.Process]:
        return list(self.sshd.connections())

    def server(self, device: str) -> list[psutil.Process]:
        """The device's RPC server, and its session."""
        return self.processes(f"--key={device}.")

    def work_folders(self) -> list[Path]:
        return [path for path in self.sshd.temp_dir.iterdir() if path.is_dir()]

    def go_away(self) -> None:
        listener = self.sshd.process
        if listener.poll() is None:
            # So that it lets nobody in meanwhile.
            listener.send_signal(signal.SIGSTOP)
            self.sshd.cut_connections()
            listener.kill()
            listener.wait()

    def come_back(self) -> None:
        log = self.sshd.folder / "log"
        log.write_text("")
        command = [require("sshd"), "-D", "-f", self.sshd.folder / "sshd_config", "-E", log]
        launcher = []
        if self.network:
            launcher = self.network.launcher
            command += ["-o", f"ListenAddress={self.address}:{self.sshd.port}"]
        self.sshd.process = subprocess.Popen(
            [*launcher, *dying_with_us(), *command], stdin=subprocess.DEVNULL
        )
        wait_for(lambda: f"listening on {self.address}" in log.read_text())

    def move_to(self, network: Namespace, address: str) -> None:
        """There it also passes for another machine, which is told by the kernel's boot id."""
        self.go_away()
        self.network, self.address = network, address
        known_hosts, boot_id = self.sshd.folder / "known_hosts", self.sshd.folder / "boot_id"
        known_hosts.write_text(known_hosts.read_text().replace("127.0.0.1", address))
        boot_id.write_text(f"{uuid.uuid4()}\n")
        network.run("mount", "--bind", boot_id, "/proc/sys/kernel/random/boot_id")
        self.come_back()

    def _thermometer(self, device: str) -> Path:
        return self.sshd.folder / f"temperature-{device}"


@contextlib.contextmanager
def running_board(cabled_to: Namespace | None = None, number: int = 1) -> Iterator[Board]:
    """On loopback, or in a namespace of its own at the end of a cable."""
    with contextlib.ExitStack() as stack:
        board = Board(stack.enter_context(running_sshd()))
        stack.callback(lambda: signal_all(board.processes(), signal.SIGKILL))
        stack.callback(board.go_away)
        if cabled_to:
            network = stack.enter_context(namespace())
            board.move_to(network, cabled_to.cable_to(network, number))
        yield board


def signal_all(processes: Iterable[psutil.Process], number: int) -> int:
    """How many were there to get it."""
    reached = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
            reached += 1
    return reached


def dying_with_us() -> list[str]:
    """Put before a command, it has the kernel kill that when the starting thread ends."""
    return [require("setpriv"), "--pdeathsig=KILL"]
