"""Names the entries of the store's folder, which may hold the user's own files too."""

from pathlib import Path

DATABASE_FILE = "store.sqlite"
DATABASE_FILES = tuple(DATABASE_FILE + suffix for suffix in ("", "-wal", "-shm", "-journal"))
FOLDERS = ("runs", "campaigns", "borrowed", "farm", "scratch", "queue", "uploads")
"""A new folder must be listed here, or it is not kept private."""
ENTRIES = (*DATABASE_FILES, *FOLDERS)


def run_folders(home: Path) -> list[Path]:
    return sorted(lock.parent for lock in home.glob(f"runs/*-{'[0-9a-f]' * 6}/lock"))


def is_in_store(path: Path, home: Path) -> bool:
    """Return whether the path is one of the store's entries or lies in one, following links."""
    return any(path.resolve().is_relative_to((home / name).resolve()) for name in ENTRIES)
