"""Hashes the files to send, and remembers the hashes of large ones while they are unchanged."""

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.paths import cache_dir
from orchestrator.spec.submission import UploadedFile
from orchestrator.store.files import sha256_of, write_atomically

_LEAST_REMEMBERED = 32 << 20
_SETTLED_SECONDS = 2  # A file's times are too coarse to show a change sooner than this.


def described(path: Path) -> UploadedFile:
    try:
        status = path.stat()
        if not path.is_file():
            raise InputError(f"{path} is not a regular file", "Check the path.")
        if status.st_size < _LEAST_REMEMBERED or time.time() - status.st_ctime < _SETTLED_SECONDS:
            return UploadedFile(sha256=sha256_of(path), size=status.st_size)
        stamp = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return UploadedFile(sha256=_remembered(path, stamp), size=status.st_size)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from None


def _remembered(path: Path, stamp: object) -> str:
    memo = cache_dir() / "hashes" / hashlib.sha256(ascii(stamp).encode()).hexdigest()
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", known := memo.read_text()):
            return known
    sha256 = sha256_of(path)
    with suppress(OSError):  # The cache may be read-only.
        write_atomically(memo, sha256)
    return sha256
