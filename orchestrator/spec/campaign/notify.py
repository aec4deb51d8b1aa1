"""A campaign's `notify` section. The webhook's URL is a secret, so no message quotes it."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from orchestrator.errors import InvalidValue
from orchestrator.spec.reader.section import Section


def usable_url(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not (re.fullmatch(r"[!-~]{1,4096}", text) and _is_usable(text)):
        remedy = (
            "It starts with https:// or http://, or is one of Apprise's such as ntfys://HOST/TOPIC,"
            " and is ASCII without spaces."
        )
        raise InvalidValue("the value is not a usable URL", remedy)
    return SecretStr(text)


def _is_usable(text: str) -> bool:
    if not re.match("https?:", text, re.IGNORECASE):
        import apprise  # It is slow to load.

        return "://" in text and apprise.Apprise.instantiate(text) is not None
    try:
        url = urlsplit(text)
        return bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", text):
        remedy = "Write the name alone, such as CHAT_WEBHOOK, without a $ or the URL."
        raise InvalidValue("this is not the name of an environment variable", remedy)
    return text


def _arguments(written: object) -> object:
    arguments = ["sh", "-c", written] if isinstance(written, str) else written
    if not written or (isinstance(arguments, list) and any("\0" in str(a) for a in arguments)):
        raise InvalidValue(
            "this is not a command", "Write a line for the shell, or a list of words."
        )
    return arguments


Command = Annotated[
    tuple[Annotated[str, Field(max_length=65536)], ...],
    BeforeValidator(_arguments, json_schema_input_type=str | list[str]),
]


class Notify(Section):
    """Who is told when the campaign ends, and when a device is quarantined."""

    webhook: Annotated[SecretStr, AfterValidator(usable_url)] | None = None
    """A chat service's webhook, a URL of Apprise's, or any URL to POST each event to as JSON."""
    webhook_env: Annotated[str, AfterValidator(_variable)] | None = None
    """The environment variable that holds that URL, to keep it out of this file."""
    command: Command | None = None
    """A line for the shell, or a list of words. It reads the event as JSON on stdin."""

    @model_validator(mode="after")
    def _one_webhook(self) -> Self:
        if self.webhook and self.webhook_env:
            cause = "there is both `webhook` and `webhook_env`"
            raise InvalidValue(cause, "Keep one of the two.", ("webhook_env",))
        return self
