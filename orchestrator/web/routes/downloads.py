"""Serves downloads. A request only picks a name from a list, and never supplies a path."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import quote
from zipfile import ZipFile

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, StreamingResponse

from orchestrator.compiled.shared_weights import WEIGHTS_FILE
from orchestrator.errors import InputError
from orchestrator.runs.deploy.export import native_log
from orchestrator.runs.export_contents import NATIVE_LOGS
from orchestrator.store.campaigns import CampaignRecord, find_campaign
from orchestrator.store.pool_runs import PoolRunRecord
from orchestrator.store.results import StoredResult
from orchestrator.store.runs import RunRecord, find_run
from orchestrator.web.report import FORMATS, write_report
from orchestrator.web.site import Reader

router = APIRouter()

_BYTES = "application/octet-stream"
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Download:
    saved_as: str
    """A name that tells the file from those of other runs and pools."""
    respond: Callable[[str], Response]


def downloads_of(run: RunRecord) -> dict[str, Download]:
    """Return a run's downloads by the name after /files/. A pool's start with its position."""
    downloads = {}
    if _is_in(run, run.lock.log_path):
        downloads["log.txt"] = Download(f"{run.id}-log.txt", partial(_file, run.lock.log_path))
    keys = [pool_run.row["key"] for pool_run in run.pool_runs]
    for pool_run, key in zip(run.pool_runs, keys, strict=True):
        pool = key if keys.count(key) == 1 else f"{key}-{pool_run.position}"
        for name, respond in _of_pool(run, pool_run).items():
            downloads[f"{pool_run.position}/{name}"] = Download(f"{run.id}-{pool}-{name}", respond)
    return downloads


@router.get("/runs/{wanted}/files/{name:path}")
def file(wanted: str, name: str, database: Reader) -> Response:
    if download := downloads_of(find_run(database, wanted)).get(name):
        return download.respond(download.saved_as)
    raise InputError(f"the run has no file {name!r}", "Its page lists those that it has.")


@router.get("/runs/{wanted}/report.{suffix}")
def run_report(wanted: str, suffix: str, database: Reader) -> Response:
    return report_of(find_run(database, wanted), suffix)


@router.get("/campaigns/{wanted}/report.{suffix}")
def campaign_report(wanted: str, suffix: str, database: Reader) -> Response:
    return report_of(find_campaign(database, wanted), suffix)


def _of_pool(run: RunRecord, pool_run: PoolRunRecord) -> dict[str, Callable[[str], Response]]:
    result, folder, tuner = pool_run.result(), pool_run.folder, run.row["tuner"]
    is_gated = result and result.accuracy and result.accuracy.blocks_export
    is_withheld = is_gated or pool_run.row["gave_wrong_output"]  # As by `export`.
    names = _files_of(result) if result and not is_withheld else []
    built = [folder / name for name in names if _is_in(run, folder / name)]
    logs = [path for path in [folder / "engine.log"] if _is_in(run, path)]
    responses: dict[str, Callable[[str], Response]] = {
        path.name: partial(_file, path) for path in built + logs
    }
    if built:
        responses["module.zip"] = partial(_archive, built)
    if any(task.best_seconds for task in pool_run.task_progress()):
        responses |= {name: partial(_records, pool_run, tuner, name) for name in NATIVE_LOGS[tuner]}
    return responses


def _is_in(run: RunRecord, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(run.lock.folder.resolve())


def _files_of(result: StoredResult) -> list[str]:
    if not result.variants:
        return [result.module, result.manifest]
    weights = str(Path(result.manifest).with_name(WEIGHTS_FILE))
    return [*(variant.module for variant in result.variants), weights, result.manifest]


def _file(path: Path, saved_as: str) -> Response:
    if path.suffix in (".txt", ".log"):  # A log may outgrow the length that was announced.
        return _attachment(path.read_bytes(), saved_as)
    return FileResponse(path, media_type=_BYTES, filename=saved_as)


def _archive(paths: Sequence[Path], saved_as: str) -> Response:
    """Send files as one folder of a zip file, which is made on disk since weights may be large."""

    def chunks() -> Iterator[bytes]:
        with TemporaryFile() as draft:
            with ZipFile(draft, "w", strict_timestamps=False) as archive:
                for path in paths:
                    archive.write(path, f"{saved_as.removesuffix('.zip')}/{path.name}")
            yield from chunks_of(draft)

    return StreamingResponse(chunks(), media_type=_BYTES, headers=disposition(saved_as))


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a file from its start, and close it."""
    with file:
        file.seek(0)
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def report_of(record: RunRecord | CampaignRecord, suffix: str) -> Response:
    if suffix not in FORMATS:
        raise InputError(f"there is no report.{suffix}", f"Choose from {', '.join(FORMATS)}.")
    return _attachment(write_report(record, suffix), f"{record.id}.{suffix}")


def _records(pool_run: PoolRunRecord, tuner: str, name: str, saved_as: str) -> Response:
    lines = native_log(pool_run, tuner).get(name, [])
    return _attachment("".join(f"{line}\n" for line in lines), saved_as)


def _attachment(content: str | bytes, name: str) -> Response:
    return Response(content, media_type=_BYTES, headers=disposition(name))


def disposition(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
