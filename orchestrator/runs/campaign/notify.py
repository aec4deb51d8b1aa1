"""Sends a campaign's notifications in the background, so that they never delay its work."""

import json
import math
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial

from orchestrator import SCHEMA_VERSION
from orchestrator.runs.campaign.channels import Undelivered, post, run_command
from orchestrator.runs.campaign.chat import needs_apprise, send_text, without_mentions
from orchestrator.spec.campaign.campaign import Campaign
from orchestrator.timeouts import Timeouts

_QUIET_SECONDS = 3600
_LONGEST_DELIVERY = 90


class Notifier:
    def __init__(self, campaign: Campaign, say: Callable[[str], None], timeouts: Timeouts) -> None:
        self._name = campaign.name
        self._say = say
        self._channels: dict[str, Callable[[bytes], None]] = {}
        url, command = campaign.webhook(), campaign.notify.command
        if url and needs_apprise(url):
            self._channels["webhook"] = lambda body: send_text(
                url, timeouts, json.loads(body)["text"]
            )
        elif url:
            self._channels["webhook"] = partial(post, url, timeouts)
        if command:
            folder = campaign.source.folder
            self._channels["command"] = partial(run_command, command, folder, url, timeouts)
        self._lock = threading.Lock()
        self._quarantined_at: dict[str, float] = {}
        self._deliveries: list[threading.Thread] = []

    def quarantined(self, campaign_id: str, device: str, reason: str) -> None:
        """Send a quarantine's event, at most once an hour for each device."""
        with self._lock:
            now = time.monotonic()
            if now - self._quarantined_at.get(device, -math.inf) < _QUIET_SECONDS:
                return
            self._quarantined_at[device] = now
        facts = {"campaign": campaign_id, "name": self._name, "device": device, "reason": reason}
        self._send("device_quarantined", f"{self._name}: {device} is quarantined: {reason}", facts)

    def finished(self, text: str, document: Mapping[str, object]) -> None:
        self._send("campaign_finished", text, document)

    def wait(self) -> None:
        """Wait for the deliveries under way, and warn of any that times out."""
        deadline = time.monotonic() + _LONGEST_DELIVERY
        for delivery in self._deliveries:
            delivery.join(max(0, deadline - time.monotonic()))
            if delivery.is_alive():
                self._say(f"warning: the notification {delivery.name} did not end in time")

    def _send(self, event: str, text: str, facts: Mapping[str, object]) -> None:
        text = without_mentions(text)
        body = json.dumps({"schema_version": SCHEMA_VERSION, "event": event, "text": text, **facts})
        for channel in self._channels:
            arguments = (channel, f"{body}\n".encode())
            delivery = threading.Thread(
                target=self._deliver, name=channel, args=arguments, daemon=True
            )
            delivery.start()
            self._deliveries.append(delivery)

    def _deliver(self, channel: str, body: bytes) -> None:
        try:
            self._channels[channel](body)
        except Undelivered as failure:
            self._say(f"warning: the notification {channel} failed: {failure}")
