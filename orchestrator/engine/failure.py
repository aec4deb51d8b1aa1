"""How the engine names what went wrong."""

import contextlib
import re
import traceback
from collections.abc import Iterator

_NOISE = re.compile(r"\s*(Traceback|File \"|at |\d+: |\[bt\]|Stack trace|\^+$|$)")
_LONGEST_SUMMARY = 600


class Failure(Exception):
    def __init__(self, step: str, detail: str) -> None:
        super().__init__(step, detail)
        self.step = step
        self.detail = detail


class Overdue(Failure):
    """The worker was still busy at its deadline."""


class Crashed(Failure):
    """The worker died, or was ended."""


@contextlib.contextmanager
def step(name: str) -> Iterator[None]:
    """Give a step's name to whatever it raises. TVM's C++ can raise any Python exception."""
    try:
        yield
    except Failure:
        raise
    except Exception as error:
        traceback.print_exc()
        raise Failure(name, summarise(error)) from error


def summarise(error: BaseException) -> str:
    """The end of the message, without the stack traces that TVM puts into it."""
    lines = [line.strip() for line in str(error).splitlines() if not _NOISE.match(line)]
    return " ".join(lines[-3:])[-_LONGEST_SUMMARY:] or type(error).__name__
