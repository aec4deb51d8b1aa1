"""Turns a path that a file writes into an absolute one, in a way that a caller may replace."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from orchestrator.errors import InvalidValue, quoted

Resolver = Callable[[Path, str], Path]
"""A function of the folder of a file, and of a path that is written in it."""


def on_this_machine(folder: Path, written: str) -> Path:
    try:
        path = Path(written).expanduser()
    except RuntimeError:
        cause = f"{quoted(written)} starts with the home of an unknown user"
        raise InvalidValue(cause, "Write ~/ for your own home.") from None
    # Links are not followed: a virtual environment's python is one, and only works as such.
    return Path(os.path.normpath(folder / path))


_resolver: ContextVar[Resolver] = ContextVar("resolver", default=on_this_machine)


def resolve_path(folder: Path, written: str) -> Path:
    return _resolver.get()(folder, written)


@contextmanager
def resolving_paths(resolver: Resolver) -> Iterator[None]:
    """Send every path of the files that a block loads through `resolver`, whatever its key."""
    previous = _resolver.set(resolver)
    try:
        yield
    finally:
        _resolver.reset(previous)


def alias_key(root: Path, folder: Path, written: str) -> str:
    """Return how a submission's `aliases` name a path that is written in a file in `folder`."""
    return os.path.join(os.path.relpath(folder, root), written)  # noqa: PTH118 (it keeps `.`)
