"""Recognises a damaged database, and says what survives and how to recover."""

import shlex
from pathlib import Path

from orchestrator.store.layout import DATABASE_FILE, ENTRIES, run_folders

_SMALLEST_PAGE = 1024
_MOST_LISTED = 10


def visible_damage(home: Path) -> str | None:
    """Return what is wrong with a file that SQLite would take for a new or a whole one.

    This must come before SQLite opens it, which deletes the write-ahead log of an empty file.
    """
    # The folders come first: another process may be creating the store, and makes its folders last.
    has_runs, path = bool(run_folders(home)), home / DATABASE_FILE
    if not path.exists():
        return "it is missing" if has_runs else None
    size = path.stat().st_size
    if size == 0:
        return "it is empty" if has_runs else None
    if size % _SMALLEST_PAGE and not path.with_name(f"{DATABASE_FILE}-wal").exists():
        return "it is cut short, or is not a database"
    return None


def recovery_advice(home: Path) -> str:
    """Return the remedy for a damaged store, with a list of the modules that survive."""
    runs = run_folders(home)
    manifests = [each for run in runs for each in run.glob("*/result-*/manifest.json")]
    manifests.sort(key=lambda each: each.stat().st_mtime, reverse=True)
    lines = [f"The logs of {len(runs)} run(s) and {len(manifests)} module(s) survive."]
    if manifests:
        lines[0] += f" The newest, under {home / 'runs'}:"
        lines += [
            f"  {each.parent.relative_to(home / 'runs')}" for each in manifests[:_MOST_LISTED]
        ]
    present = " ".join(name for name in ENTRIES if (home / name).exists())
    lines += [
        "Set the store aside, and then `orchestrate restore` a backup or start a new store:",
        f"  cd {shlex.quote(str(home))} && mv {present} $(mktemp -d damaged-XXXX)",
        "`bench`, `infer` and `api.load` then take each module's folder, and `records import` takes"
        " the records of earlier exports.",
    ]
    return "\n  ".join(lines)
