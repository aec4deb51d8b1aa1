"""Detects a model file's format from its contents, since file names can mislead."""

import json
import zipfile
from pathlib import Path
from typing import Literal

from orchestrator.errors import InvalidValue, quoted

Format = Literal["onnx", "tflite", "torch.export", "torchscript", "python"]

_OTHER_IMPORTER = "Export it to ONNX, or import it in a function that `python:` names."
# The magic bytes of files that are not supported models, with a description and a remedy.
_SIGNATURES = {
    b"version https://git-lfs": ("a Git LFS pointer", "Fetch the model with `git lfs pull`."),
    b"\x89HDF": ("a Keras HDF5 file", _OTHER_IMPORTER),
    b"\x80\x02\x8a\x0a": ("a PyTorch checkpoint, without a graph", "Use torch.export.save."),
    b"\x1f\x8b": ("compressed with gzip", "Unpack it."),
    b"\x7fELF": ("a compiled library", "Time it with `orchestrate bench`."),
    b"7z\xbc\xaf": ("a 7-Zip archive", "Unpack it."),
    b"\xfd7zXZ": ("compressed with xz", "Unpack it."),
    b"\x28\xb5\x2f\xfd": ("compressed with zstd", "Unpack it."),
    b"BZh": ("compressed with bzip2", "Unpack it."),
    b"GGUF": ("a GGUF file", _OTHER_IMPORTER),
    b"\x93NUMPY": ("a NumPy array", "Name the model's file."),
}
_DOWNLOAD = "The download may have failed, or need a login. Download the raw file."
_TAR_SIGNATURE_AT, _SAFETENSORS_HEADER_AT = 257, 8


def format_of(path: Path) -> Format:
    """Detect a file's format, or raise InvalidValue if the format is not supported.

    ONNX has no magic bytes, so any unrecognised file is taken for ONNX.
    """
    try:
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise InvalidValue(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if head.startswith(b"TFL3", 4):
        return "tflite"
    if head.startswith(b"PK\x03\x04"):
        return _of_archive(path)
    if other := _other_kind(head):
        raise InvalidValue(
            f"{path} is {other[0]}, not an ONNX model or any other that can be read", other[1]
        )
    return "onnx"


def _other_kind(head: bytes) -> tuple[str, str] | None:
    """Return a description and a remedy for a file with this header, or None if it may be ONNX."""
    if head.startswith(b"\x08"):  # ONNX's first field, its IR version.
        return None
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if head.startswith(b"ustar", _TAR_SIGNATURE_AT):
        return "a tar archive", "Unpack it."
    if head.startswith(b'\0\0\0\0{"', _SAFETENSORS_HEADER_AT - 4):
        return "a safetensors file of weights, without a graph", _OTHER_IMPORTER
    text = head.decode(json.detect_encoding(head), errors="ignore").strip()
    if not (text and "".join(text.split()).isprintable()):
        return None
    is_a_page = text.startswith("<") and not text.startswith("<ir_version")
    return ("a web page" if is_a_page else f"text, starting with {quoted(text[:40])}"), _DOWNLOAD


def _of_archive(path: Path) -> Format:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise InvalidValue(
            f"{path} is a zip archive that is cut short", "Copy or save it again."
        ) from None
    if names & {"archive_format", "serialized_exported_program.json"}:
        return "torch.export"
    if "constants.pkl" in names:
        return "torchscript"
    if "data.pkl" in names:
        remedy = "Save the model with torch.export.save, or as TorchScript."
        raise InvalidValue(f"{path} is a PyTorch checkpoint, without a graph", remedy)
    raise InvalidValue(f"{path} is a zip archive or a Keras file", _OTHER_IMPORTER)
