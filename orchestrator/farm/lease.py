"""Taking turns on a device.

A claimant first marks its ticket as holding, and only then looks whether another's is marked too.
Of two that do so at once, at least one sees the other and steps back.
"""

import shlex
import time
from dataclasses import dataclass

from orchestrator.farm.tickets import Claimant, Queue, Ticket
from orchestrator.farm.warden import Warden

STALE_SECONDS = 75.0
"""A ticket that has not beaten for this long is void. Its server's guard gives up sooner."""


@dataclass(frozen=True)
class Obstacle:
    state: str
    detail: str


class Lease:
    """One inventory entry's claim. It outlives the wardens of its connections."""

    def __init__(self, claimant: Claimant) -> None:
        self.claimant = claimant
        self._earlier_tickets: list[str] = []
        self._state = "aside"
        self._number = 0
        self._since = 0
        self._last_beats: dict[str, tuple[int, float]] = {}

    def take(self, warden: Warden) -> Obstacle | None:
        """Takes the lease, or keeps a place in the queue and says what is in the way."""
        queue = self._look(warden)
        self._number = self._number or 1 + max((each.number for each in queue.tickets), default=0)
        obstacle = self._obstacle(queue, warden)
        if not obstacle:
            self._stand(warden, "holds")
            obstacle = self._obstacle(self._look(warden), warden, is_marked=True)
        if obstacle and obstacle.state == "drained":
            self.release(warden)
        elif obstacle:
            self._stand(warden, "waits")
        # Only now: until this ticket held the lease, an earlier one may have kept it for us.
        for earlier in set(self._earlier_tickets) - {warden.id}:
            warden.ask(f"replace {earlier}")
        self._earlier_tickets = [warden.id]
        return obstacle

    def release(self, warden: Warden) -> None:
        self._number = 0
        self._stand(warden, "aside")

    def review(self, warden: Warden) -> Obstacle | None:
        """For the holder: a drain, or else a run that waits for it to give way."""
        queue = self._look(warden)
        if queue.drain:
            return Obstacle("drained", str(queue.drain))
        if self.claimant.gives_way and (runs := self._waiting_runs(queue)):
            return Obstacle("waiting", f"handed over to {runs[0]}")
        return None

    def _obstacle(self, queue: Queue, warden: Warden, is_marked: bool = False) -> Obstacle | None:
        if queue.drain:
            return Obstacle("drained", str(queue.drain))
        holders = queue.in_state("holds")
        if rivals := self._rivals(holders):
            return Obstacle("waiting", f"held by {rivals[0]}")
        if is_marked:
            return None
        own_rank = self.claimant.gives_way, self._number, warden.id
        ahead = [each for each in self._rivals(queue.in_state("waits")) if each.rank < own_rank]
        if holders:  # Of our own party, whose lease we share.
            ahead = self._waiting_runs(queue) if self.claimant.gives_way else []
        return Obstacle("waiting", f"queued behind {ahead[0]}") if ahead else None

    def _rivals(self, tickets: list[Ticket]) -> list[Ticket]:
        return [each for each in tickets if each.claimant.party != self.claimant.party]

    def _waiting_runs(self, queue: Queue) -> list[Ticket]:
        return [each for each in queue.in_state("waits") if not each.claimant.gives_way]

    def _stand(self, warden: Warden, state: str) -> None:
        if state != self._state:
            self._state, self._since = state, int(time.time())
        warden.ask(f"stand {state} {self._number} {self._since}")

    def _look(self, warden: Warden) -> Queue:
        """Staleness goes by this machine's steady clock, as a board's jumps when it finds NTP."""
        queue, now = Queue.parse(warden.ask("look"), self.claimant.slot), time.monotonic()
        before, self._last_beats = self._last_beats, {}
        for ticket in queue.tickets:
            beats, at = before.get(ticket.id, (None, now))
            self._last_beats[ticket.id] = ticket.beats, (at if beats == ticket.beats else now)
            if beats == ticket.beats and now - at > STALE_SECONDS:
                warden.ask(f"evict {shlex.quote(ticket.id)}")
        return queue
