"""Writes the store into one zip file while runs write to it, and restores such a file."""

import os
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import InputError, UnavailableError
from orchestrator.store.database import Database
from orchestrator.store.layout import DATABASE_FILE, ENTRIES, FOLDERS

_MARK = b"A backup of a tvm-orchestrator store"
_ATTEMPTS = 3
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
_LEFT_OUT = ("scratch", "farm", "borrowed")  # Work in progress, and logs of no run.


def write_backup(home: Path, path: Path, scratch: Path) -> int:
    """Write a backup, and return its number of files. `scratch` is a folder in the store."""
    copy = _consistent_copy(home, scratch)
    files = sorted(each for each in copy.rglob("*") if each.is_file())
    path.touch(mode=0o600)  # It holds the models' weights.
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.comment = _MARK
        for file in files:
            is_text = file.suffix in (".sqlite", ".txt", ".log", ".json")
            method = zipfile.ZIP_DEFLATED if is_text else zipfile.ZIP_STORED
            archive.write(file, file.relative_to(copy), method, compresslevel=1)
    return len(files)


def is_a_backup(path: Path) -> bool:
    with suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
        return archive.comment == _MARK
    return False


def restore_backup(path: Path, home: Path) -> None:
    """Make a backup the store in `home`, which must have none. A failure leaves it so."""
    if any(_is_in_use(home / name) for name in ENTRIES):
        remedy = "Move it aside, or set ORCHESTRATE_HOME to a new folder. Nothing was changed."
        raise InputError(f"there is already a store in {home}", remedy)
    try:
        if not is_a_backup(path):
            remedy = "Name a whole file that `orchestrate backup` wrote."
            raise InputError(f"{path} is not a backup, or is cut short", remedy)
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".restore-", dir=home) as name:
            _unpack(path, draft := Path(name))
            with Database(draft):  # This refuses a later format, and migrates an earlier one.
                pass
            for entry in (*FOLDERS, DATABASE_FILE):
                if (draft / entry).exists():
                    (draft / entry).rename(home / entry)
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged: {error}", "Restore an earlier backup.") from None
    except OSError as error:
        remedy = "Check the paths, and that the disk has room."
        raise InputError(f"cannot restore {path}: {error.strerror}", remedy) from None


def _is_in_use(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            modified = time.mktime((*member.date_time, 0, 0, -1))
            os.utime(archive.extract(member, folder), (modified, modified))
    os.sync()


def _consistent_copy(home: Path, scratch: Path) -> Path:
    """Copy the database as of one moment, with hard links to the files that it then named."""
    for attempt in range(_ATTEMPTS):
        (copy := scratch / str(attempt)).mkdir()
        with Database(home, read_only=True) as then, then.snapshot():
            for file in _files(home):
                (link := copy / file.relative_to(home)).parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):
                    link.hardlink_to(file)
            if not _has_lost_a_result(then):
                then.copy_to(copy / DATABASE_FILE)
                return copy
        shutil.rmtree(copy)
    raise UnavailableError("results were replaced faster than they could be copied", "Try again.")


def _files(home: Path) -> Iterator[Path]:
    for top in set(FOLDERS) - set(_LEFT_OUT):
        for folder, subfolders, names in os.walk(home / top):
            if Path(folder).parent == home / "queue":  # Its job's files are links to uploads.
                subfolders.clear()
            yield from (Path(folder, name) for name in names if not name.endswith(".draft"))


def _has_lost_a_result(then: Database) -> bool:
    """Return whether a pool has had two results since the snapshot, which deletes the third."""
    newest = then.query("SELECT coalesce(max(id), 0) FROM results")[0][0]
    sql = "SELECT 1 FROM results WHERE id > ? GROUP BY run, position HAVING count(*) > 1"
    with Database(then.home, read_only=True) as now:
        return now.one(sql, [newest]) is not None
