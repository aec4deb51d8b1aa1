"""A submission as the API gives it, and as the client and the pages show it."""

from dataclasses import dataclass

from orchestrator.store.documents import Status
from orchestrator.store.results import JsonModel
from orchestrator.store.status import RunStatus


@dataclass(frozen=True)
class SubmissionSummary(JsonModel):
    """A job in the service's queue. `position` is among the waiting jobs for its pools."""

    id: str
    kind: str
    name: str
    author: str
    priority: int
    pools: list[str]
    status: Status
    position: int | None
    expected_start_at: str | None
    submitted_at: str
    ended_at: str | None
    run: str | None
    trials: int | None
    exit_status: int | None
    error: str | None
    cancelled_by: str | None

    @property
    def shown_status(self) -> str:
        is_cancelled = self.cancelled_by and self.status == RunStatus.INTERRUPTED
        return "cancelled" if is_cancelled else self.status
