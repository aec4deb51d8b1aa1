"""What `orchestrate serve` adds to the dashboard: named tokens, and the queue behind its routes."""

from dataclasses import dataclass

from starlette.requests import HTTPConnection

from orchestrator.loopback import is_loopback
from orchestrator.runs.queue.dispatcher import Dispatcher
from orchestrator.runs.queue.documents import QueueView
from orchestrator.runs.queue.inventory_file import InventoryFile
from orchestrator.runs.queue.limits import Limits
from orchestrator.store.database import Database
from orchestrator.store.queue.tokens import Identity, holder_of_cookie, holder_of_token
from orchestrator.web.access import COOKIE, Access


@dataclass(frozen=True)
class ServiceAccess(Access):
    """Every request needs a named token, on loopback too, where a proxy or a tunnel may end."""

    tokens: Database
    """A read-only connection, so that no request waits for a writer."""

    @property
    def has_tokens(self) -> bool:
        return True

    def holder_of(self, offered: str, request: HTTPConnection) -> Identity | None:
        return holder_of_token(self.tokens, offered)

    def visitor(self, request: HTTPConnection) -> Identity | None:
        """Return the holder of the request's token, or else of its cookie."""
        if "authorization" in request.headers:
            return self.actor(request)
        return holder_of_cookie(self.tokens, request.cookies.get(COOKIE, ""))

    def lacks_tls(self, request: HTTPConnection) -> bool:
        # Behind a trusted proxy, uvicorn takes both of these from the proxy's headers.
        is_local = request.client is not None and is_loopback(request.client.host)
        return not is_local and request.scope["scheme"] != "https"

    def _is_signed_in(self, request: HTTPConnection) -> bool:
        return self.visitor(request) is not None


@dataclass(frozen=True)
class Service:
    database: Database
    """The connection through which requests write."""
    access: ServiceAccess
    inventory: InventoryFile
    limits: Limits
    dispatcher: Dispatcher

    def queue(self, reader: Database) -> QueueView:
        return QueueView(reader, self.inventory.last_good_overlap, self.limits.running)
