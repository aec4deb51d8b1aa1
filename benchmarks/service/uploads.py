"""The time and the memory of `orchestrate submit`, with a small model and with one of 1 GiB."""

import os
import statistics
import subprocess
import time
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import onnx

from benchmarks.usage import peak_megabytes
from orchestrator.models.builtin import build_builtin
from tests.support.certificates import write_certificate
from tests.support.command import COMMAND, write_job
from tests.support.service import SYNTHETIC, running_service

_MEBIBYTE = 1 << 20
_REPEATS = 7


def measure_uploads(folder: Path) -> dict[str, object]:
    onnx.save(build_builtin("tiny"), small := folder / "small.onnx")
    onnx.save(build_builtin("resnet18"), usual := folder / "usual.onnx")
    _write_large(small, large := folder / "large.onnx")
    certificate, key = write_certificate(folder, "127.0.0.1")
    options = f"--tls-cert={certificate}", f"--tls-key={key}"
    with running_service(folder, *options, command=SYNTHETIC) as service:
        env = {
            **os.environ,
            "ORCHESTRATE_TOKEN": service.token("ann"),
            "ORCHESTRATE_SERVER": service.url,
            "ORCHESTRATE_CACHE": str(folder / "cache"),
            "SSL_CERT_FILE": str(certificate),
        }

        def submit(model: Path, name: str) -> tuple[float, float, float]:
            """Return the seconds, and the peak megabytes of the client and of the service."""
            job = write_job(folder, name, model={"path": model.name})
            # The job is endless, so that no worker starts during a later timing.
            seconds, client = _run(["submit", job, "--trials=100000"], env)
            return seconds, client, peak_megabytes(service.process.pid)

        _, client_before, service_before = submit(small, "small")
        seconds, client_after, service_after = submit(large, "large")
        submit(usual, "usual")
        again = {
            f"{round(model.stat().st_size / 1e6)} MB": _spread(
                [submit(model, f"{model.stem}{n}")[0] for n in range(_REPEATS)]
            )
            for model in (usual, large)
        }
        status = _spread([_run(["status"], env)[0] for _ in range(_REPEATS)])
    return {
        "upload_of_1_gib_seconds": round(seconds, 1),
        "client_mb": [round(client_before), round(client_after)],
        "service_mb": [round(service_before), round(service_after)],
        "submit_seconds_with_the_model_there": again,
        "status_seconds": status,
    }


def _write_large(small: Path, path: Path) -> None:
    """Add a doc_string of 1 GiB. Protobuf merges what is appended to a message."""
    with path.open("wb") as file:
        file.write(small.read_bytes() + b"\x32\x80\x80\x80\x80\x04")
        for _ in range(1024):
            file.write(os.urandom(_MEBIBYTE // 2).hex().encode())


def _run(arguments: list[Any], env: dict[str, str]) -> tuple[float, float]:
    started, peak = time.monotonic(), 0.0
    with subprocess.Popen(
        [*COMMAND, *arguments], env=env, stdout=DEVNULL, stderr=DEVNULL
    ) as process:
        while process.poll() is None:
            peak = peak_megabytes(process.pid) or peak
            time.sleep(0.005)
    if process.returncode:
        raise SystemExit(f"orchestrate {arguments[0]} ended with status {process.returncode}")
    return time.monotonic() - started, peak


def _spread(seconds: list[float]) -> dict[str, float]:
    return {"median": round(statistics.median(seconds), 2), "worst": round(max(seconds), 2)}
