"""Listens on a port, and serves the dashboard until interrupted."""

import gc
import os
import socket
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from orchestrator.errors import InputError, UnavailableError
from orchestrator.web.app import create_app
from orchestrator.web.rendering import compile_templates
from orchestrator.web.site import Site

_NICENESS = 10  # Runs on this machine come first.
_SECONDS_TO_STOP = 3


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path | None

    def check(self) -> None:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            reason = "they are not a pair" if isinstance(error, ssl.SSLError) else error.strerror
            cause = f"cannot use the certificate {self.certificate} and its key: {reason}"
            raise InputError(cause, "Give both as PEM files, with no passphrase.") from None


def serve(
    site: Site,
    host: str,
    port: int,
    on_up: Callable[[str], None],
    tls: Tls | None = None,
    proxies: Sequence[str] = (),
) -> None:
    """Serve the site. `on_up` is called with its URL once it listens."""
    app = create_app(site)
    # No request should wait for a template to compile, or for a full garbage collection.
    compile_templates()
    gc.freeze()
    config = uvicorn.Config(
        app,
        log_level="error",
        access_log=False,
        server_header=False,
        ws="none",
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
        forwarded_allow_ips=["127.0.0.1", "::1", *proxies] if site.service else None,
        timeout_graceful_shutdown=_SECONDS_TO_STOP,
    )
    with _listener(host, port) as listener:
        if not site.service:  # Its runs would inherit that.
            os.nice(_NICENESS)
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        scheme = "https" if tls else "http"
        on_up(f"{scheme}://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}"
        remedy = "Choose another --port (0 takes a free one), or an address of this machine."
        raise UnavailableError(cause, remedy) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
