"""Unpacks a downloaded export, checks it, and puts it in the place of an earlier one."""

import json
import zipfile
from pathlib import Path
from typing import IO

from orchestrator.errors import InputError, RunError
from orchestrator.runs.deploy.export_folder import replacing_export
from orchestrator.runs.export_contents import exported_files
from orchestrator.store.results import Document


def unpack_export(file: IO[bytes], folder: Path) -> Document:
    """Return the export's description, as `export --json` gives it."""
    damaged = RunError("the download is damaged", "Export it again. Nothing was changed.")
    try:
        with zipfile.ZipFile(file) as archive, replacing_export(folder) as draft:
            description = json.loads(archive.comment)
            archive.extractall(draft)
            files = [path for path in sorted(draft.rglob("*")) if path.is_file()]
            if not all(exported_files(draft).values()):
                raise damaged
    except (zipfile.BadZipFile, ValueError):
        raise damaged from None
    except OSError as error:
        cause = f"cannot export to {folder}: {error.strerror}"
        raise InputError(cause, "Name a folder that you may write to, with room in it.") from None
    return {**description, "files": [str(folder / path.relative_to(draft)) for path in files]}
