"""An export as one zip file, whose comment describes it."""

import json
import tempfile
import zipfile
from pathlib import Path
from typing import IO

from orchestrator.runs.deploy.export_request import Session, carry_out_export
from orchestrator.spec.submission import ExportWork
from orchestrator.store.runs import RunRecord


def write_export_archive(
    run: RunRecord, options: ExportWork, file: IO[bytes], session: Session | None = None
) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "export")
        description = carry_out_export(run, options, folder, session)
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for path in map(Path, description.pop("files")):
                archive.write(path, path.relative_to(folder))
            archive.comment = json.dumps(description).encode()
