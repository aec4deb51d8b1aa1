"""Reads a user's ONNX file, and says what is wrong with one that is not."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from orchestrator.spec.refusal import Refusal

_LARGEST = 2**31 - 1  # Protobuf's limit.
_EXPORT = "Export the model to ONNX, and name that file."
_AT = ("path",)
# What other files start with, and at which offset.
_SIGNATURES = {
    (0, b"version https://git-lfs"): ("a Git LFS pointer", "Fetch the model with `git lfs pull`."),
    (0, b"PK\x03\x04"): ("a zip archive, or a PyTorch or Keras file", _EXPORT),
    (0, b"\x89HDF"): ("a Keras HDF5 file", _EXPORT),
    (4, b"TFL3"): ("a TFLite model", _EXPORT),
    (0, b"\x1f\x8b"): ("compressed with gzip", "Unpack it."),
    (0, b"<"): ("a web page", "Download the raw file."),
}


def read_onnx(path: Path) -> onnx.ModelProto:
    """The model with its external data loaded into it. Raises Refusal."""
    try:
        _check_size(path, path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}", "Check the path.", _AT) from None
    model = _parse(path, content)
    _load_external_data(path, model)
    return model


def _parse(path: Path, content: bytes) -> onnx.ModelProto:
    for (offset, signature), (what, remedy) in _SIGNATURES.items():
        if content.startswith(signature, offset):
            raise Refusal(f"{path} is {what}, not an ONNX model", remedy, _AT)
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.output and model.opset_import):
        cause = f"{path} ({len(content):,} bytes) is cut short, or is not an ONNX model"
        raise Refusal(cause, "Copy or export it again.", _AT)
    return model


def _load_external_data(path: Path, model: onnx.ModelProto) -> None:
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    _check_size(
        path, sum(int(e.value) for e in entries if e.key == "length" and e.value.isdecimal())
    )
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        cause = f"cannot load the external data of {path}: {error}"
        remedy = "Keep the whole data file beside the model, under the name it was exported with."
        raise Refusal(cause, remedy, _AT) from None


def _check_size(path: Path, size: int) -> None:
    if size > _LARGEST:
        raise Refusal(f"{path} holds over 2 GiB", "Tune a smaller model, or a part of it.", _AT)
