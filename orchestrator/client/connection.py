"""Requests to the service, with its token, with retries, and with its errors as ours."""

import os
import re
import ssl
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import IO, Any, TypeVar

import httpx2

from orchestrator import SERVER_VARIABLE, TOKEN_VARIABLE, __version__
from orchestrator.errors import InputError, RunError, UnavailableError, error_with_status
from orchestrator.loopback import is_loopback
from orchestrator.store.results import Document

T = TypeVar("T")

_PATIENCE_AT_FIRST = 3
_PATIENCE = 60
_LONGEST_PAUSE = 2
_TIMEOUT = httpx2.Timeout(300, connect=10)  # The service may be copying a large module.
_OF_A_PROXY = (502, 503, 504)


class AlreadyEnded(RunError):
    """There is nothing to cancel."""


class _NoService(Exception):
    """A proxy answered in the place of a service that is down."""


class Connection:
    def __init__(self, server: str | None, token: str | None) -> None:
        self.url = _checked_url(server or os.environ.get(SERVER_VARIABLE))
        self._token = _checked_token(token or os.environ.get(TOKEN_VARIABLE))
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, patience: float = _PATIENCE, **query: Any) -> Document:
        return self._retried(lambda: _json(self._send("GET", path, params=query)), patience)

    def post(self, path: str, body: str | None = None) -> Document:
        """Send a request that is safe to repeat."""
        headers = {"Content-Type": "application/json"}
        return self._retried(lambda: _json(self._send("POST", path, content=body, headers=headers)))

    def upload(self, sha256: str, size: int, chunks: Callable[[], Iterator[bytes]]) -> None:
        options = {"params": {"sha256": sha256}, "headers": {"Content-Length": str(size)}}
        self._retried(
            lambda: _json(self._send("POST", "/api/uploads", content=chunks(), **options))
        )

    def download(self, path: str, file: IO[bytes], **query: Any) -> None:
        def attempt() -> None:
            file.seek(0)
            file.truncate()
            response = self._send("GET", path, params=query)
            try:
                file.writelines(response.iter_bytes())
            finally:
                response.close()

        self._retried(attempt)

    @cached_property
    def _http(self) -> httpx2.Client:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "User-Agent": f"tvm-orchestrator/{__version__}",
        }
        # A proxy of the environment must not see a token in the clear.
        is_secure = self.url.startswith("https:")
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if is_secure:
            verify.load_default_certs()
        return httpx2.Client(
            base_url=self.url, headers=headers, timeout=_TIMEOUT, verify=verify, trust_env=is_secure
        )

    def _send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        response = self._http.send(self._http.build_request(method, path, **options), stream=True)
        if not response.is_success:
            raise self._refusal(response)
        self._has_answered = True
        return response

    def _refusal(self, response: httpx2.Response) -> Exception:
        status = response.status_code
        try:
            failure = _json(response)
            cause, _, remedy = str(failure["error"]).partition("\n  ")
        except (RunError, KeyError):
            if status in _OF_A_PROXY:
                return _NoService(f"its proxy answered {status}")
            remedy = "Check that this is the address of `orchestrate serve`, and read its log."
            return UnavailableError(f"{self.url} answered {status}", remedy)
        if status == 401:
            return InputError(cause, f"Check {TOKEN_VARIABLE}, or ask for a new token.")
        if status == 404 and "exit_status" not in failure:
            return InputError(f"{self.url} has no queue", "Start it with `orchestrate serve`.")
        if status == 409 and "exit_status" not in failure:
            return AlreadyEnded(cause)
        return error_with_status(failure.get("exit_status", InputError.exit_status), cause, remedy)

    def _retried(self, attempt: Callable[[], T], patience: float = _PATIENCE) -> T:
        """Try until the service has been out of reach for a while. It may be restarting."""
        failing_since, pause = None, 0.1
        while True:
            try:
                return attempt()
            except (httpx2.TransportError, _NoService) as error:
                failing_since = failing_since or time.monotonic()
                # Unless the request may have arrived, the address is more likely to be wrong.
                never_left = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                self._has_answered |= not never_left
                longest = patience if self._has_answered else _PATIENCE_AT_FIRST
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    cause = f"the certificate of {self.url} is not trusted: {error}"
                    remedy = "Set SSL_CERT_FILE to the certificate of its authority."
                    raise UnavailableError(cause, remedy) from None
                if time.monotonic() - failing_since > longest:
                    cause = f"cannot reach {self.url}: {error or type(error).__name__}"
                    remedy = "Check the address, with http:// or https://, and that it is running."
                    raise UnavailableError(cause, remedy) from None
            time.sleep(pause)
            pause = min(_LONGEST_PAUSE, 2 * pause)


def _json(response: httpx2.Response) -> Document:
    try:
        response.read()
        document = response.json()
    except ValueError:
        document = None
    finally:
        response.close()
    if not isinstance(document, dict):
        raise RunError("the answer is not one of the service's", "Check the address.")
    return document


def _checked_url(server: str | None) -> str:
    remedy = f"Write --server https://HOST:PORT, or set {SERVER_VARIABLE}."
    if not server or not server.strip():
        raise InputError("no service is named", remedy)
    try:
        url = httpx2.URL(server.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 65536:
        raise InputError("the service's address is not a URL", remedy)
    if url.userinfo:
        raise InputError("the service's address has a login in it", f"Use {TOKEN_VARIABLE}.")
    if url.scheme == "http" and not is_loopback(url.host):
        cause = f"the token would cross the network to {url.host} in the clear"
        raise InputError(cause, "Use https://, or a tunnel that ends on 127.0.0.1.")
    return f"{url.scheme}://{url.netloc.decode()}"  # It may have been copied from a page.


def _checked_token(token: str | None) -> str:
    remedy = f"Set {TOKEN_VARIABLE} to what `orchestrate token create` printed on the service."
    if not (token := (token or "").strip().lstrip("\ufeff")):
        raise InputError("there is no token", remedy)
    if not re.fullmatch(r"[!-~]{1,512}", token):
        raise InputError("the token has a space or a character that no token has", remedy)
    return token
