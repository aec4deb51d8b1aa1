"""Keeps uploaded files under their SHA-256, and lays them out under the names that a job uses."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from orchestrator.errors import InputError, UnavailableError, quoted
from orchestrator.spec.submission import UploadedFile
from orchestrator.store.files import sync_folder

_ROOM_FOR_RUNS = 1 << 30


class Uploads:
    def __init__(self, home: Path) -> None:
        self.folder = home / "uploads"
        self.folder.mkdir(exist_ok=True)

    def has(self, file: UploadedFile) -> bool:
        """Return whether the content is here. Raise InputError if its stated size is wrong."""
        try:
            size = (self.folder / file.sha256).stat().st_size
        except FileNotFoundError:
            return False
        if size != file.size:
            cause = f"the upload {file.sha256} has {size:,} bytes, not {file.size:,}"
            raise InputError(cause, "Submit it again.")
        return True

    def check_room(self, size: int) -> None:
        if shutil.disk_usage(self.folder).free - size < _ROOM_FOR_RUNS:
            remedy = "Ask the service's administrator to free some space."
            raise UnavailableError("the service's disk has no room for this upload", remedy)

    def lay_out(self, files: Mapping[str, UploadedFile], root: Path) -> None:
        """Link each file into `root` under its name. One that is not here yet is left empty."""
        root.mkdir(parents=True, exist_ok=True)
        for name, file in files.items():
            try:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                if self.has(file):
                    (root / name).hardlink_to(self.folder / file.sha256)
                else:
                    (root / name).touch(exist_ok=False)
            except OSError as error:
                cause = f"the service cannot store {quoted(name)}: {error.strerror}"
                raise InputError(cause, "Check the names of the files.") from None


class IncomingFile:
    """One upload as it arrives. Nothing of it stays unless `keep` is called."""

    def __init__(self, uploads: Uploads) -> None:
        self._draft = uploads.folder / f".{secrets.token_hex(8)}.draft"
        self._file = self._draft.open("xb")
        self._digest = hashlib.sha256()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._draft.unlink(missing_ok=True)
        self._file.close()

    def write(self, data: bytes) -> None:
        self._digest.update(data)
        self._file.write(data)

    def keep(self, expected_sha256: str | None) -> UploadedFile:
        file = UploadedFile(sha256=self._digest.hexdigest(), size=self._file.tell())
        if expected_sha256 not in (None, file.sha256):
            cause = "a file changed while it was being sent"
            raise InputError(cause, "Submit it again, once nothing is writing to it.")
        self._file.flush()
        os.fsync(self._file.fileno())
        self._draft.chmod(0o400)
        if not (path := self._draft.with_name(file.sha256)).exists():
            self._draft.rename(path)
            sync_folder(path.parent)
        return file
