"""Reads a user's ONNX file, and explains what is wrong with an invalid one."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped, unused-ignore]

from orchestrator.errors import InvalidValue, quoted
from orchestrator.models.onnx_nodes import nodes_within
from orchestrator.normal_form.file import append_external

Fetch = Callable[[str], object]

_LARGEST = 2**31 - 1  # Protobuf's limit.
_LARGEST_INLINE = 1024
_AT = ("path",)
_HOLDING_TENSORS = {
    f"{name}Proto"
    for name in ("Graph", "Node", "Attribute", "Function", "TrainingInfo", "SparseTensor", "Tensor")
}


def read_onnx(path: Path, fetch: Fetch | None = None) -> onnx.ModelProto:
    """Read a model with its external data, or raise InvalidValue.

    `fetch` is called with the name of each data file, before that file is looked for beside the
    model.
    """
    try:
        _check_size(path, path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise InvalidValue(
            f"cannot read {path}: {error.strerror}", "Check the path.", _AT
        ) from None
    model = _parse(path, content)
    _load_external_data(path, model, fetch)
    return model


def _parse(path: Path, content: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.output and model.opset_import):
        cause = f"{path} ({len(content):,} bytes) is cut short, or is not an ONNX model"
        raise InvalidValue(cause, "Copy or export it again.", _AT)
    return model


def _load_external_data(path: Path, model: onnx.ModelProto, fetch: Fetch | None) -> None:
    """Load the model's external data into its tensors.

    ONNX's own loader is not used, because it rejects the symbolic links that model caches use.
    """
    tensors = [each for each in _every_tensor(model) if each.data_location == each.EXTERNAL]
    entries = [{entry.key: entry.value for entry in each.external_data} for each in tensors]
    try:
        _check_size(path, sum(int(entry.get("length", 0)) for entry in entries))
        for name in data_files_of(model):
            if fetch:
                fetch(name)
        for tensor, entry in zip(tensors, entries, strict=True):
            tensor.raw_data = _read_part(path.parent / entry["location"], entry)
            tensor.data_location = tensor.DEFAULT
            del tensor.external_data[:]
    except InvalidValue:
        raise
    except (OSError, ValueError, KeyError) as error:
        cause = f"cannot load the external data of {path}: {error}"
        remedy = "Keep the whole data file beside the model, under the name it was exported with."
        raise InvalidValue(cause, remedy, _AT) from None


def data_files_of(model: onnx.ModelProto) -> list[str]:
    """Return the names of the files with the external data of a model that was read without it.

    Raise ValueError for a name outside the model's folder, since these files are read and sent.
    """
    tensors = (each for each in _every_tensor(model) if each.data_location == each.EXTERNAL)
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    names = list(dict.fromkeys(entry.value for entry in entries if entry.key == "location"))
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ValueError(f"{quoted(name)} is outside the model's folder")
    return names


def _read_part(path: Path, entry: dict[str, str]) -> bytes:
    size, offset = path.stat().st_size, int(entry.get("offset", 0))
    length = int(entry.get("length", 0)) or size - offset
    if not path.is_file() or min(offset, length) < 0 or offset + length > size:
        raise ValueError(f"{path} is cut short")
    _check_size(path, length)
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)


def _every_tensor(message: Message) -> Iterator[onnx.TensorProto]:
    """Yield the tensors at any depth, so that no runtime is left to open a file that one names."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type and field.message_type.name in _HOLDING_TENSORS:
            value = getattr(message, field.name)
            is_one = isinstance(value, Message)
            for child in ([value] if message.HasField(field.name) else []) if is_one else value:
                yield from [child] if isinstance(child, onnx.TensorProto) else _every_tensor(child)


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    yield from model.graph.initializer
    nodes = [*model.graph.node, *(node for each in model.functions for node in each.node)]
    for node in nodes_within(nodes):
        for attribute in node.attribute:
            yield from attribute.g.initializer
            if attribute.HasField("t"):
                yield attribute.t


def move_weights_out(model: onnx.ModelProto, path: Path) -> onnx.ModelProto:
    """Save the model with its weights in a data file, and return a copy that only refers to them.

    Protobuf frees the weights' memory once nothing refers to the original model.
    """
    location = f"{path.name}.data"
    with path.with_name(location).open("wb") as data:
        for tensor in _tensors(model):
            # ONNX Runtime infers shapes only from constants that are inside the model.
            if math.prod(tensor.dims) > _LARGEST_INLINE and (content := tensor.raw_data):
                append_external(tensor, content, data, location)
                tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
    return onnx.load(path, load_external_data=False)


def _check_size(path: Path, size: int) -> None:
    if size > _LARGEST:
        raise InvalidValue(
            f"{path} holds over 2 GiB", "Tune a smaller model, or a part of it.", _AT
        )
