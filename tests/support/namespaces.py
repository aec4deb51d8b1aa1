"""Network and mount namespaces. They have no names, and end with the process that made them."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from tests.support.programs import require, unavailable


@dataclass(frozen=True)
class Namespace:
    holder: int

    @property
    def launcher(self) -> list[str]:
        """Put before a command, it runs that in here."""
        return [require("nsenter"), f"--target={self.holder}", "--net", "--mount"]

    def run(self, program: str, *arguments: object) -> None:
        command = [*self.launcher, require(program), *map(str, arguments)]
        subprocess.run(command, check=True, timeout=60)

    def cable_to(self, other: "Namespace", number: int) -> str:
        """Joins the two by a veth pair, and gives the other's address."""
        name = f"cable{number}"
        peer = ["peer", "name", name, "netns", other.holder]
        self.run("ip", "link", "add", "name", name, "type", "veth", *peer)
        for end, host in ((self, 1), (other, 2)):
            end.run("ip", "address", "add", f"10.0.{number}.{host}/24", "dev", name)
            end.run("ip", "link", "set", name, "up")
        return f"10.0.{number}.2"

    def drop_packets(self) -> None:
        """In both directions, and without a word to either end."""
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {side} != lo drop; }};"
            for hook, side in (("input", "iifname"), ("output", "oifname"))
        )
        self.run("nft", f"table inet outage {{ {chains} }}")

    def pass_packets(self) -> None:
        self.run("nft", "delete table inet outage")


@contextlib.contextmanager
def namespace() -> Iterator[Namespace]:
    if os.geteuid() != 0:
        unavailable("making namespaces needs root")
    command = [require("unshare"), "--net", "--mount", "sh", "-c", "echo made; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            unavailable("this machine does not allow new namespaces")
        made = Namespace(holder.pid)
        made.run("ip", "link", "set", "lo", "up")
        yield made
