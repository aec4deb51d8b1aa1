"""Opens a checked and authenticated SSH connection, through any jump hosts."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import paramiko

from orchestrator.farm.errors import StepError
from orchestrator.farm.transports.local import spawn
from orchestrator.farm.transports.relay import CONNECT_SECONDS, dial_tcp, hang_up
from orchestrator.farm.transports.ssh_auth import log_in
from orchestrator.farm.transports.ssh_config import Destination, resolve
from orchestrator.farm.transports.ssh_host_keys import KnownKeys
from orchestrator.spec.inventory import SshLogin

ANSWER_SECONDS = 15.0
_KEEPALIVE_SECONDS = 15
_MAX_JUMPS = 8
_CHECK_ADDRESS = "Check `host` and `port`, and that the machine is on and runs sshd."

# Without a handler, Python prints paramiko's tracebacks for failures that are reported here.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def open_connection(login: SshLogin, cleanup: ExitStack) -> paramiko.Transport:
    """Everything that is opened on the way is left in `cleanup`."""
    *jumps, destination = _route(login, depth=0)
    previous = None
    for jump in jumps:
        try:
            previous = _connect(jump, previous, cleanup)
        except StepError as error:
            cause = f"jump host {jump.login.host}: {error.cause}"
            remedy = f"See whether `ssh {jump.login.host}` gets in without asking anything."
            raise StepError(error.step, cause, remedy) from None
    return _connect(destination, previous, cleanup)


@contextmanager
def answer_in_time(connection: paramiko.Transport) -> Iterator[None]:
    """Many of paramiko's calls wait for ever, but all of them return when the connection closes."""
    timer = threading.Timer(ANSWER_SECONDS, connection.close)
    timer.daemon = True
    timer.start()
    try:
        yield
    except (paramiko.SSHException, EOFError) as error:
        raise ConnectionError(str(error) or "the connection was closed") from None
    finally:
        timer.cancel()


def _route(login: SshLogin, depth: int) -> list[Destination]:
    if depth > _MAX_JUMPS:
        raise StepError(
            "ssh configuration",
            f"ProxyJump goes through more than {_MAX_JUMPS} hosts, or in a circle",
            f"Exempt the jump host with `ProxyJump none` under `Host {login.host}`.",
        )
    destination = resolve(login)
    if not destination.jumps:
        return [destination]
    first, *others = destination.jumps
    return [*_route(first, depth + 1), *map(resolve, others), destination]


def _connect(
    destination: Destination, through: paramiko.Transport | None, cleanup: ExitStack
) -> paramiko.Transport:
    known = KnownKeys(destination)
    link = _reach(destination, through)
    cleanup.callback(hang_up, link)
    connection = paramiko.Transport(link)
    cleanup.callback(connection.close)
    options = connection.get_security_options()
    options.key_types = known.preferred_first(tuple(options.key_types))
    connection.banner_timeout = CONNECT_SECONDS
    handshake_over = threading.Event()
    connection.start_client(handshake_over)
    handshake_over.wait(ANSWER_SECONDS)
    try:
        host_key = connection.get_remote_server_key()
    except paramiko.SSHException:
        reason = str(connection.get_exception() or "") or "no answer"
        cause = f"{destination} did not complete an SSH handshake ({reason})"
        raise StepError("connection", cause, _CHECK_ADDRESS) from None
    known.check(host_key)
    with answer_in_time(connection):
        log_in(connection, destination)
    connection.set_keepalive(_KEEPALIVE_SECONDS)
    return connection


def _reach(
    destination: Destination, through: paramiko.Transport | None
) -> socket.socket | paramiko.Channel:
    address = (destination.hostname, destination.port)
    try:
        if through:
            return through.open_channel("direct-tcpip", address, ("", 0), timeout=CONNECT_SECONDS)
        if destination.proxy_command:
            return spawn(["/bin/sh", "-c", f"exec {destination.proxy_command}"])
        return dial_tcp(*address)
    except socket.gaierror as error:
        cause = f"cannot find {destination.hostname}: {error.strerror}"
        raise StepError("name look-up", cause, "Check `host`, or give an IP address.") from None
    except (OSError, EOFError, paramiko.SSHException) as error:
        reason = getattr(error, "strerror", None) or error
        cause = f"cannot reach {destination}: {reason}"
        raise StepError("connection", cause, _CHECK_ADDRESS) from None
