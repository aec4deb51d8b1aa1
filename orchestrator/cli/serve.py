"""`orchestrate serve`: the dashboard with a queue, which takes jobs from anybody with a token."""

import ipaddress
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import prune
from orchestrator.cli.dashboard import announce
from orchestrator.cli.options import AllowedHostsOption, DevicesOption, JsonOption, PortOption
from orchestrator.cli.output import say
from orchestrator.errors import InputError, UnavailableError, quoted
from orchestrator.loopback import is_loopback

_TLS, _LIMITS = "Beyond loopback", "Limits"
_MEMORY_PER_JOB = 2 << 30


def serve(
    port: PortOption = 8190,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs TLS.")
    ] = "127.0.0.1",
    allow_host: AllowedHostsOption = None,
    inventory_path: DevicesOption = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its certificate.", rich_help_panel=_TLS)
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its key.", rich_help_panel=_TLS)
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS",
            help="A proxy on another machine that does TLS.",
            rich_help_panel=_TLS,
        ),
    ] = None,
    max_upload: Annotated[
        str, typer.Option(metavar="SIZE", help="Of one job's files.", rich_help_panel=_LIMITS)
    ] = "4GiB",
    max_queue: Annotated[
        int, typer.Option(min=1, metavar="N", help="Unfinished jobs.", rich_help_panel=_LIMITS)
    ] = 1000,
    max_per_user: Annotated[
        int, typer.Option(min=1, metavar="N", help="Those of one user.", rich_help_panel=_LIMITS)
    ] = 250,
    max_trials: Annotated[
        int, typer.Option(min=0, metavar="N", help="Of a job on a pool.", rich_help_panel=_LIMITS)
    ] = 100_000,
    max_time: Annotated[
        str, typer.Option(metavar="T", help="How long a job may run.", rich_help_panel=_LIMITS)
    ] = "24h",
    max_running: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10_000,
            metavar="N",
            help="Jobs at once. Default: one for each 2 GiB of memory.",
            rich_help_panel=_LIMITS,
        ),
    ] = None,
    keep_readings: prune.KeepReadings = prune.KEEP_READINGS,
    keep_uploads: prune.KeepUploads = prune.KEEP_UPLOADS,
    keep_results: prune.KeepResults = prune.KEEP_RESULTS,
    keep_cache: prune.KeepCache = prune.KEEP_CACHE,
    as_json: JsonOption = False,
) -> None:
    """Serve the dashboard and a queue of jobs, until interrupted. `token create` lets people in."""
    import psutil

    from orchestrator.runs.queue.dispatcher import Dispatcher
    from orchestrator.runs.queue.housekeeping import housekeeping
    from orchestrator.runs.queue.inventory_file import InventoryFile
    from orchestrator.runs.queue.limits import Limits
    from orchestrator.spec.reader.durations import duration_option
    from orchestrator.store.database import Database
    from orchestrator.store.queue.tokens import all_tokens
    from orchestrator.store.run_lock import AlreadyRunning, RunLock
    from orchestrator.web import server
    from orchestrator.web.access import host_names
    from orchestrator.web.service import Service, ServiceAccess
    from orchestrator.web.site import Site

    proxies = list(map(_address, trusted_proxy or ()))
    if tls_key and not tls_cert:
        raise InputError("--tls-key goes with --tls-cert", "Add that.")
    if not (is_loopback(host) or tls_cert or proxies):
        remedy = (
            "Add --tls-cert and --tls-key, or name the proxy that does TLS with --trusted-proxy."
        )
        raise InputError(f"on {host} other machines can reach the service, so it needs TLS", remedy)
    if tls := server.Tls(tls_cert, tls_key) if tls_cert else None:
        tls.check()
    running = max_running or max(1, psutil.virtual_memory().total // _MEMORY_PER_JOB)
    seconds = duration_option("--max-time", max_time)
    limits = Limits(_size(max_upload), max_queue, max_per_user, max_trials, seconds, running)
    retention = prune.retention_of(keep_readings, keep_uploads, keep_results, keep_cache)
    inventory = InventoryFile(inventory_path)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        home = (database := Database()).home
        try:
            stack.enter_context(RunLock("service", home / "queue").held())
        except AlreadyRunning:
            remedy = "Stop that one, or set ORCHESTRATE_HOME to another folder."
            raise UnavailableError(f"another service is using {home}", remedy) from None
        names = host_names(host, allow_host or [])
        access = ServiceAccess(None, names, True, Database(home, read_only=True))
        dispatcher = Dispatcher(Database(home), inventory, limits, say)
        service = Service(database, access, inventory, limits, dispatcher)

        def on_up(url: str) -> None:
            stack.enter_context(dispatcher.running())
            stack.enter_context(housekeeping(home, retention, say))
            announce("service", url, as_json)
            if not all_tokens(database):
                say("Nobody can use it yet. Run `orchestrate token create NAME --role admin`.")

        site = Site(home, inventory.path, (), access, service)
        server.serve(site, host, port, on_up, tls, proxies)


def _address(text: str) -> str:
    try:
        ipaddress.ip_network(text)
    except ValueError:
        cause = f"--trusted-proxy: {quoted(text)} is not an address"
        raise InputError(cause, "Write it like 10.0.0.5, or 10.0.0.0/24.") from None
    return text


def _size(text: str) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    with suppress(ValidationError):
        size = TypeAdapter(ByteSize).validate_python(text)
        if size > 0 and text.strip()[-1].isalpha() and "," not in text:
            return int(size)
    raise InputError(f"--max-upload: {quoted(text)} is not a size", "Write it like 500MB or 4GiB.")
