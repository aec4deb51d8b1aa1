"""`orchestrate dashboard`: the farm, the runs and their results, in a browser."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from orchestrator import TOKEN_VARIABLE
from orchestrator.cli.options import AllowedHostsOption, DevicesOption, JsonOption, PortOption
from orchestrator.cli.output import print_json
from orchestrator.errors import InputError

_LONGEST_TOKEN_FILE = 4096


def dashboard(
    port: PortOption = 8190,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    allow_host: AllowedHostsOption = None,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Holds the token. Default: $ORCHESTRATE_TOKEN."),
    ] = None,
    inventory_path: DevicesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve the dashboard, its JSON API and /metrics, until interrupted."""
    from orchestrator.spec.inventory.inventory import is_written, load_inventory
    from orchestrator.store.database import Database
    from orchestrator.web.access import Access
    from orchestrator.web.server import serve
    from orchestrator.web.site import Site

    token = _read_token(token_file) if token_file else os.environ.get(TOKEN_VARIABLE) or None
    access = Access.from_options(host, allow_host or [], token)
    devices = load_inventory(inventory_path).devices if is_written(inventory_path) else ()
    with Database() as database:  # This creates or migrates it, as requests only read.
        site = Site(database.home, inventory_path, devices, access)

    with suppress(KeyboardInterrupt):
        serve(site, host, port, lambda url: announce("dashboard", url, as_json))


def announce(what: str, url: str, as_json: bool) -> None:
    if as_json:
        print_json({"url": url})
    else:
        print(f"The {what} is at {url}")
    sys.stdout.flush()


def _read_token(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LONGEST_TOKEN_FILE)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check --token-file.") from None
    return content.decode(json.detect_encoding(content), errors="replace").strip()
