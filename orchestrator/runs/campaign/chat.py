"""Delivers an event's text through Apprise, to the services that need a payload of their own."""

import re
import time
from urllib.parse import urlsplit

from pydantic import SecretStr

from orchestrator.runs.campaign.channels import Undelivered
from orchestrator.timeouts import Timeouts

# Discord, Google Chat and Teams. Any other webhook gets the whole event, which Slack takes too.
_OWN_PAYLOAD = re.compile(
    r"discord(app)?\.com/api/webhooks/[^/]+/[^/]+/?"
    r"|chat\.googleapis\.com/.*"
    r"|.*\.(logic\.azure|powerplatform|appsplatform)\.[^/]+/.*/triggers/manual/paths/invoke/?"
)
_DISCORD = re.compile(r"//(?:\w+\.)?discord\.com/api(?:/v[0-9]+)?/")
_MENTION = re.compile(r"@(?=everyone|here|channel|all)|<(?=[@!]|users/)")


def needs_apprise(secret: SecretStr) -> bool:
    url = urlsplit(_usual_form(secret))
    is_a_webhook = url.scheme in ("http", "https")
    return not is_a_webhook or _OWN_PAYLOAD.fullmatch(f"{url.hostname}{url.path}") is not None


def without_mentions(text: str) -> str:
    """Keep a name or an error from alerting a whole channel."""
    return _MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def send_text(secret: SecretStr, timeouts: Timeouts, text: str) -> None:
    """Send the text, with retries and in parts if it is too long. Raises Undelivered."""
    import apprise  # It is slow to load.

    # By default a message would make its readers fetch Apprise's logo.
    asset = apprise.AppriseAsset(
        app_id="orchestrate", image_url_mask="", image_url_logo="", http_redirects=False
    )
    if not (service := apprise.Apprise.instantiate(_usual_form(secret), asset)):
        raise Undelivered("its URL is not whole. Copy it from the service again")
    service.overflow_mode = apprise.OverflowMode.SPLIT
    service.socket_read_timeout = timeouts.webhook_reply
    for pause in timeouts.webhook_pauses:
        time.sleep(pause)
        if apprise.Apprise(service, asset).notify(text, body_format=apprise.NotifyFormat.TEXT):
            return
    attempts = len(timeouts.webhook_pauses)
    raise Undelivered(f"{service.service_name} did not take it, after {attempts} attempts")


def _usual_form(secret: SecretStr) -> str:
    """Discord's test releases and its API's versions hand out URLs that Apprise does not know."""
    return _DISCORD.sub("//discord.com/api/", secret.get_secret_value(), count=1)
