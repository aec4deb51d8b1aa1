"""Handles the inventory, progress, errors and Ctrl-C for the interface's functions."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from orchestrator.errors import SeveralErrors, error_with_status
from orchestrator.runs.context import RunContext
from orchestrator.spec.inventory.inventory import Inventory, load_inventory

T = TypeVar("T")
PathLike = str | os.PathLike[str]


def inventory_at(devices: PathLike | None) -> Inventory:
    return load_inventory(None if devices is None else Path(devices))


def logging_context() -> RunContext:
    return RunContext(speak=logging.getLogger("orchestrator").info)


def interruptibly(work: Callable[[RunContext], T]) -> T:
    """Run the work such that Ctrl-C stops it and releases its devices."""
    context = logging_context()
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(work, context).result()
        except KeyboardInterrupt:
            context.interrupt.set()
            raise


@contextmanager
def as_one_error() -> Iterator[None]:
    """Raise SeveralErrors as one error, of the public class that matches its exit status."""
    try:
        yield
    except SeveralErrors as several:
        first = several.errors[0]
        while isinstance(first, SeveralErrors):
            first = first.errors[0]
        if str(first) == str(several):
            raise first from None
        raise error_with_status(several.exit_status, str(several)) from None
