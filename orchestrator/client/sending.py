"""Streams files to the service, a few at a time, and reports the progress of them all."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from orchestrator.client.connection import Connection
from orchestrator.errors import InputError
from orchestrator.spec.submission import UploadedFile

OnUpload = Callable[[int, int], None]
"""Is called with the bytes that have been sent, and those to send in all."""

_AT_ONCE = 4
_CHUNK_BYTES = 1 << 20


def send_files(
    connection: Connection, files: Mapping[UploadedFile, Path], on_upload: OnUpload
) -> None:
    total, sent = sum(file.size for file in files), 0
    counting, has_ended = threading.Lock(), threading.Event()

    def chunks(file: UploadedFile) -> Iterator[bytes]:
        nonlocal sent
        for chunk in _read(files[file], file.size, has_ended):
            yield chunk
            with counting:
                sent = min(total, sent + len(chunk))
                on_upload(sent, total)

    def send(file: UploadedFile) -> None:
        connection.upload(file.sha256, file.size, partial(chunks, file))

    on_upload(0, total)
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        list(threads.map(send, files))
    finally:
        has_ended.set()  # After a failure or Ctrl-C, the others stop too.
        threads.shutdown(cancel_futures=True)


def _read(path: Path, size: int, has_ended: threading.Event) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            while not has_ended.is_set() and (chunk := file.read(min(_CHUNK_BYTES, size))):
                size -= len(chunk)
                yield chunk
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if size:
        raise InputError(f"{path} changed while it was being sent", "Submit it again.")
