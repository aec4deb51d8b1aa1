"""Checks every request before it reaches a route."""

import re
from collections.abc import Mapping
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.store.queue.tokens import Role
from orchestrator.web.access import HOW_TO_GIVE_A_TOKEN, Access, is_cross_site
from orchestrator.web.failures import failure_document, is_for_a_program

SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"

_RUNS_FILE = re.compile(r"/runs/[^/]+/files/")
_LARGEST_BODY = 8192
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


class Guard:
    """Middleware that enforces `Access`, and adds the security headers."""

    def __init__(self, app: ASGIApp, access: Access, largest_bodies: Mapping[str, int]) -> None:
        """`largest_bodies` has the limits of the paths that take more than a small form."""
        self._app = app
        self._access = access
        self._largest_bodies = largest_bodies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        access, path = self._access, request.scope["path"]
        if not access.knows_host(request):
            remedy = "Start it with --allow-host NAME to be reached by that name."
            return _refuse(400, f"this is not a name of the dashboard. {remedy}")
        if access.lacks_tls(request):
            remedy = "Use https://. A proxy must say so with `X-Forwarded-Proto: https`."
            return _refuse(403, f"beyond loopback the service needs TLS. {remedy}")
        if request.method not in ("GET", "HEAD"):
            return self._refusal_to_act(request, needs_token=path not in (SIGN_IN, SIGN_OUT))
        is_allowed = access.may_read_files if _RUNS_FILE.match(path) else access.may_view
        if path == SIGN_IN or path.startswith("/static/") or is_allowed(request):
            return None
        if not access.has_tokens:
            cause = "only the user who started this dashboard may download, since it has no token"
            return _refuse(403, f"{cause}. {HOW_TO_GIVE_A_TOKEN}")
        if is_for_a_program(request):
            if "authorization" in request.headers:
                return _refuse(401, "the token is wrong, or has been revoked")
            return _refuse(401, "send the token as `Authorization: Bearer TOKEN`")
        wanted = f"{path}?{request.scope['query_string'].decode('latin-1')}".rstrip("?")
        return RedirectResponse(f"{SIGN_IN}?{urlencode({'next': wanted})}", 303)

    def _refusal_to_act(self, request: Request, needs_token: bool) -> Response | None:
        length = request.headers.get("content-length", "0")
        if is_cross_site(request):
            return _refuse(403, "the request came from another site")
        if needs_token and not self._access.has_tokens:
            return _refuse(
                403, f"this dashboard has no token, so only looks. {HOW_TO_GIVE_A_TOKEN}"
            )
        actor = self._access.actor(request) if needs_token else None
        if needs_token and actor is None:
            return _refuse(401, "the token is missing or wrong")
        if actor and actor.role == Role.VIEWER:
            return _refuse(403, f"{actor.name} is a viewer, who may look and not act")
        largest = self._largest_bodies.get(request.scope["path"], _LARGEST_BODY)
        if "transfer-encoding" in request.headers or int(length) > largest:
            return _refuse(413, f"a request needs a stated length of at most {largest} bytes")
        return None


def _refuse(status: int, cause: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse(failure_document(cause), status, headers)
