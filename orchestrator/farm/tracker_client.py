"""Asks a TVM tracker which servers it has."""

import json
import socket
import struct
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from orchestrator.farm.errors import StepError
from orchestrator.farm.transports.relay import CONNECT_SECONDS, dial_tcp

_MAGIC = struct.pack("<i", 0x2F271)
_SUMMARY = 6
_MAX_REPLY_BYTES = 1 << 24


@dataclass(frozen=True)
class Registration:
    key: str
    host: str | None
    port: int | None
    """The address is None for old C++ and Java servers, which don't report it."""


def registrations(address: tuple[str, int]) -> list[Registration]:
    where = f"{address[0]} port {address[1]}"
    remedy = "Check `tracker.address`, and that the tracker is running."
    try:
        with closing(dial_tcp(*address)) as connection:
            connection.settimeout(CONNECT_SECONDS)
            return [_registration(server) for server in _summary(connection)["server_info"]]
    except OSError as error:
        cause = f"cannot reach the tracker at {where}: {error.strerror or error}"
        raise StepError("tracker", cause, remedy) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise StepError("tracker", f"{where} does not answer as a TVM tracker", remedy) from None


def registered_under(key: str, address: tuple[str, int]) -> list[Registration]:
    """At least one."""
    servers = registrations(address)
    if matching := [server for server in servers if server.key == key]:
        return sorted(matching, key=str)
    keys = ", ".join(sorted({server.key for server in servers}))
    raise StepError(
        "tracker",
        f"no server is registered under the key {key}; the tracker has {keys or 'none at all'}",
        f"Start the device's server with --key={key}, or use one of those keys.",
    )


def _summary(connection: socket.socket) -> Any:
    connection.sendall(_MAGIC)
    if _receive(connection, len(_MAGIC)) != _MAGIC:
        raise ValueError("wrong magic number")
    request = json.dumps([_SUMMARY]).encode()
    connection.sendall(struct.pack("<i", len(request)) + request)
    (size,) = struct.unpack("<I", _receive(connection, 4))
    if size > _MAX_REPLY_BYTES:
        raise ValueError("oversized reply")
    return json.loads(_receive(connection, size))[1]


def _receive(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionError("it closed the connection")
        data += more
    return data


def _registration(server: Any) -> Registration:
    host, port = server.get("addr") or (None, None)
    return Registration(server["key"].removeprefix("server:"), host, port)
