"""The errors that users see, each with its exit status."""

import difflib
import re
from collections.abc import Iterable, Sequence


class OrchestratorError(Exception):
    """A failure with a known cause, shown without a traceback."""

    exit_status = 1
    status = "failed"
    """The status of the run that this error ends."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n  {self.remedy}" if self.remedy else self.cause


class RunError(OrchestratorError):
    """The run failed, or its result was wrong."""


class InputError(OrchestratorError):
    """A file or an option is at fault. The cause starts with `file:line: ` where there is one."""

    exit_status = 2


class UnavailableError(OrchestratorError):
    """A device, toolchain or program that the work needs cannot be used."""

    exit_status = 3


class SeveralErrors(OrchestratorError):
    """Problems that were found together, so that one attempt shows them all."""

    def __init__(self, errors: Sequence[OrchestratorError]) -> None:
        super().__init__("\n".join(dict.fromkeys(str(error) for error in errors)))
        self.errors = tuple(errors)
        self.exit_status = min(error.exit_status for error in errors)


def error_with_status(exit_status: int, cause: str, remedy: str = "") -> OrchestratorError:
    """Return an error that another process has reported, as the class for its exit status."""
    kinds = {kind.exit_status: kind for kind in (InputError, UnavailableError)}
    error = kinds.get(exit_status, RunError)(cause, remedy)
    error.exit_status = exit_status
    return error


Keys = tuple[str | int, ...]
"""The key path to a value in a file, such as `("devices", 0, "port")`."""

_LONGEST_QUOTE = 80
_MOST_CHOICES = 30


class InvalidValue(ValueError):
    """A bad value whose file and line are not known yet. `at` is the key path to the bad part."""

    def __init__(self, cause: str, remedy: str = "", at: Keys = ()) -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy
        self.at = at


def quoted(value: object) -> str:
    """Quote a user's text for a message, shortened and with invisible characters escaped."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def first_word(key: str) -> str:
    """Quote a key up to its first separator, since `password:hunter2` is read as one key."""
    return quoted(re.split(r"[:=\s]", key, maxsplit=1)[0])


def closest(word: str, choices: Iterable[str]) -> str | None:
    by_spelling = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:_LONGEST_QUOTE].lower(), by_spelling, 1, cutoff=0.7)
    return by_spelling[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a remedy for a word that is not among the choices."""
    known = list(dict.fromkeys(choices))
    match = closest(word, known)
    listed = ", ".join(known[:_MOST_CHOICES]) + (", .." if len(known) > _MOST_CHOICES else "")
    return f"Did you mean '{match}'?" if match else f"Use one of: {listed}."
