"""Decides who may view pages, who may read modules and logs, and who may act.

A cookie never lets a browser act. Acting takes the token itself in a header, which no other site
can make a browser send.
"""

import hmac
import os
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from orchestrator import TOKEN_VARIABLE
from orchestrator.errors import InputError
from orchestrator.farm.transports.peers import peer_uid, user_name
from orchestrator.loopback import is_loopback
from orchestrator.store.queue.tokens import Identity, Role, cookie_for

COOKIE = "orchestrate_viewer"
HOW_TO_GIVE_A_TOKEN = (
    f"Set {TOKEN_VARIABLE}, or name a file with --token-file. `openssl rand -hex 16` makes one."
)

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Access:
    """The dashboard's token, and the host names that it answers to."""

    token: str | None = field(repr=False)
    host_names: frozenset[str]
    is_exposed: bool
    """Whether other machines can reach the dashboard. If so, even viewing needs the token."""

    @classmethod
    def from_options(cls, host: str, other_names: Sequence[str], token: str | None) -> Self:
        """Check the options. `other_names`, of a proxy or an alias, imply remote visitors."""
        if token is not None and not re.fullmatch(r"[!-~]{16,512}", token):
            cause = "the token must be 16 to 512 ASCII characters, with no space among them"
            raise InputError(cause, HOW_TO_GIVE_A_TOKEN)
        is_exposed = bool(other_names) or not is_loopback(host)
        if is_exposed and not token:
            cause = "a dashboard that other machines can reach needs a token"
            raise InputError(cause, HOW_TO_GIVE_A_TOKEN)
        return cls(token, host_names(host, other_names), is_exposed)

    @property
    def has_tokens(self) -> bool:
        return self.token is not None

    @property
    def cookie(self) -> str:
        return cookie_for(self.token or "")

    def holder_of(self, offered: str, request: HTTPConnection) -> Identity | None:
        """Return whose token this is, or None if it is not a valid one."""
        is_valid = self.token is not None and _same(offered, self.token)
        return Identity(_author_of(request), Role.ADMIN) if is_valid else None

    def lacks_tls(self, request: HTTPConnection) -> bool:
        """Return whether the request needed TLS and came without it."""
        return False

    def knows_host(self, request: HTTPConnection) -> bool:
        """Return whether the Host header is one of ours, which prevents DNS rebinding."""
        local_address = (request.scope.get("server") or [""])[0]
        name = _name_in(request.headers.get("host", ""))
        return bool(name) and name in {*self.host_names, local_address}

    def actor(self, request: HTTPConnection) -> Identity | None:
        """Return the holder of the token in the request's header."""
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        return self.holder_of(offered.strip(), request) if scheme.lower() == "bearer" else None

    def may_view(self, request: HTTPConnection) -> bool:
        return not self.is_exposed or self._is_signed_in(request)

    def may_read_files(self, request: HTTPConnection) -> bool:
        """Return whether a request may read modules, which hold weights, and logs."""
        return self._is_signed_in(request) or (not self.is_exposed and _is_from_owner(request))

    def _is_signed_in(self, request: HTTPConnection) -> bool:
        has_cookie = bool(self.token) and _same(request.cookies.get(COOKIE, ""), self.cookie)
        return has_cookie or self.actor(request) is not None


def host_names(host: str, other_names: Sequence[str]) -> frozenset[str]:
    is_exposed = bool(other_names) or not is_loopback(host)
    own = [socket.gethostname(), f"{socket.gethostname()}.local"] if is_exposed else []
    names = [*_LOOPBACK_NAMES, host, *own, *(_name_in(each) or each for each in other_names)]
    return frozenset(name.lower() for name in names)


def _author_of(request: HTTPConnection) -> str:
    """Describe who sent a request. The token is shared, so only a local user has a name."""
    if (uid := _local_user(request)) is not None:
        return f"{user_name(uid)}@{socket.gethostname()}, in the dashboard"
    address = f" at {request.client.host}" if request.client else ""
    return f"a holder of the token{address}, in the dashboard"


def _is_from_owner(request: HTTPConnection) -> bool:
    return _local_user(request) == os.geteuid()


def _local_user(request: HTTPConnection) -> int | None:
    # A proxy connects for others, and uvicorn takes the client's address from such a header.
    if not request.client or {"x-forwarded-for", "forwarded"} & set(request.headers):
        return None
    return peer_uid(request.client, request.scope["server"])


def is_cross_site(request: HTTPConnection) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _name_in(host_and_port: str) -> str | None:
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?", host_and_port):
        return None
    try:
        return urlsplit(f"//{host_and_port}").hostname
    except ValueError:
        return None


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())
