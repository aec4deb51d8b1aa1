"""Runs long work while the terminal shows its progress, and stops it cleanly at Ctrl-C."""

import signal
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

from rich.live import Live

from orchestrator.cli.detach import report_to_parent
from orchestrator.cli.output import plain_console
from orchestrator.cli.views.activity import live_lines
from orchestrator.cli.watch import LINE_INTERVAL, REFRESH_SECONDS, screen
from orchestrator.runs.context import RunContext, Stopped, start_work
from orchestrator.store.campaign_documents import RunOrCampaign, document_of
from orchestrator.store.campaigns import CampaignRecord, find_run_or_campaign
from orchestrator.store.database import Database, StoreError
from orchestrator.store.run_lock import RunLock
from orchestrator.store.status import UNFINISHED

T = TypeVar("T")

_TIME_TO_STOP = 15


def in_foreground(
    database: Database,
    work: Callable[[RunContext], T],
    on_start: Callable[[str], None] = lambda _: None,
) -> T:
    """Return the work's result. Raises Stopped if it is slow to stop, or at a second Ctrl-C."""
    stderr = plain_console(stderr=True)
    started: list[str] = []
    report = report_to_parent()

    def speak(line: str) -> None:
        with suppress(OSError):  # The terminal may have gone.
            stderr.print(f"{time.strftime('%H:%M:%S')} {line}", soft_wrap=True)

    def follow(lock: RunLock) -> None:
        started.append(lock.id)
        on_start(lock.id)
        report(lock)

    def unfinished() -> list[RunOrCampaign]:
        with suppress(StoreError):  # The work itself reports that.
            # A campaign is the first to start, and its document has those of its runs.
            records = [find_run_or_campaign(database, each) for each in started]
            shown = records[:1] if records and isinstance(records[0], CampaignRecord) else records
            documents = list(map(document_of, shown))
            return [each for each in documents if each.status in UNFINISHED]
        return []

    context = RunContext(speak=speak, on_start=follow)
    result = _start(work, context)
    if stderr.is_interactive:
        with Live(console=stderr, auto_refresh=False, transient=True) as live:
            while _is_running(result, context, REFRESH_SECONDS):
                live.update(screen(stderr, unfinished()), refresh=True)
    else:
        due = time.monotonic() + LINE_INTERVAL
        while _is_running(result, context, REFRESH_SECONDS):
            if time.monotonic() > due:
                due += LINE_INTERVAL
                for line in (line for each in unfinished() for line in live_lines(each)):
                    speak(line)
    if wait([result], timeout=_TIME_TO_STOP).not_done:
        raise Stopped  # Every process that it started ends with this one.
    return result.result()


def _start(work: Callable[[RunContext], T], context: RunContext) -> Future[T]:
    def interrupt(_number: int, _frame: object) -> None:
        if context.interrupt.is_set():
            raise Stopped
        context.interrupt.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it stays ignored.
        signal.signal(signal.SIGHUP, interrupt)
    return start_work(lambda: work(context))


def _is_running(result: Future[T], context: RunContext, timeout: float) -> bool:
    return bool(wait([result], timeout).not_done) and not context.interrupt.is_set()
