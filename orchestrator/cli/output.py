"""Results go to stdout, and everything else to stderr."""

import json
import sys
from collections.abc import Mapping

from rich.console import Console

from orchestrator import SCHEMA_VERSION

# Markup is off, so that a name or an error with brackets in it is shown as it is.
console = Console(markup=False, emoji=False, highlight=False)


def print_json(document: Mapping[str, object]) -> None:
    print(json.dumps({"schema_version": SCHEMA_VERSION, **document}, indent=2))


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
