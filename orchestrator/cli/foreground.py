"""Doing long work while the terminal shows its progress, and Ctrl-C stops it cleanly."""

import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

from rich.console import Console, Group
from rich.live import Live

from orchestrator.cli.views.progress import progress_lines, progress_view
from orchestrator.runs.control import Control, Stopped
from orchestrator.store.activity import Activity
from orchestrator.store.database import Database, StoreError
from orchestrator.store.documents import UNFINISHED, Document, run_document
from orchestrator.store.runs import Run

T = TypeVar("T")

_REFRESH_SECONDS = 0.5
_LINE_INTERVAL = 15
_TIME_TO_STOP = 15


def in_foreground(database: Database, work: Callable[[Control], T]) -> T:
    stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)
    runs: list[Run] = []

    def speak(line: str) -> None:
        with suppress(OSError):  # The terminal may have gone.
            stderr.print(f"{time.strftime('%H:%M:%S')} {line}", soft_wrap=True)

    def follow(activity: Activity) -> None:
        if Run(database, activity.id).activity == activity:
            runs.append(Run(database, activity.id))

    def going() -> list[Document]:
        with suppress(StoreError):  # The work itself reports that.
            return [each for each in map(run_document, runs) if each["status"] in UNFINISHED]
        return []

    control = Control(speak=speak, on_start=follow)
    result = _start(work, control)
    if stderr.is_interactive:
        with Live(console=stderr, auto_refresh=False, transient=True) as live:
            while _is_going(result, control, _REFRESH_SECONDS):
                documents = going()
                rows = (stderr.height - 4) // max(1, len(documents))
                live.update(Group(*(progress_view(each, rows) for each in documents)), refresh=True)
    else:
        due = time.monotonic() + _LINE_INTERVAL
        while _is_going(result, control, _REFRESH_SECONDS):
            if time.monotonic() > due:
                due += _LINE_INTERVAL
                for line in (line for each in going() for line in progress_lines(each)):
                    speak(line)
    if wait([result], timeout=_TIME_TO_STOP).not_done:
        raise Stopped  # Every process that it started ends with this one.
    return result.result()


def _start(work: Callable[[Control], T], control: Control) -> Future[T]:
    def interrupt(_number: int, _frame: object) -> None:
        if control.interrupt.is_set():
            raise Stopped
        control.interrupt.set()

    def run() -> None:
        try:
            result.set_result(work(control))
        except BaseException as error:  # noqa: BLE001 (raised again in the main thread)
            result.set_exception(error)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it stays ignored.
        signal.signal(signal.SIGHUP, interrupt)
    result: Future[T] = Future()
    threading.Thread(target=run, name="work", daemon=True).start()
    return result


def _is_going(result: Future[T], control: Control, timeout: float) -> bool:
    return bool(wait([result], timeout).not_done) and not control.interrupt.is_set()
