"""How a value is turned down, before anybody knows which line it came from."""

import difflib
import re
from collections.abc import Iterable

Keys = tuple[str | int, ...]
"""The way to a value in a file, such as `("devices", 0, "port")`."""

_LONGEST_QUOTE = 80
_MOST_CHOICES = 30


class Refusal(ValueError):
    """A bad value and the way to put it right. `at` leads from the value to the part at fault."""

    def __init__(self, cause: str, remedy: str = "", at: Keys = ()) -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy
        self.at = at


def quoted(value: object) -> str:
    """The user's text for a message: of bounded length, with invisible characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def first_word(key: str) -> str:
    """A key for a message. With its space left out, `password:hunter2` is one key."""
    return quoted(re.split(r"[:=\s]", key, maxsplit=1)[0])


def closest(word: str, choices: Iterable[str]) -> str | None:
    by_spelling = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:_LONGEST_QUOTE].lower(), by_spelling, 1, cutoff=0.7)
    return by_spelling[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A remedy for a word that is not among the choices."""
    known = list(dict.fromkeys(choices))
    match = closest(word, known)
    listed = ", ".join(known[:_MOST_CHOICES]) + (", .." if len(known) > _MOST_CHOICES else "")
    return f"Did you mean '{match}'?" if match else f"Use one of: {listed}."
