"""Settles the shape and type of each input, from the model and the job together."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import onnx

from orchestrator.spec.model import DataType, InputSpec
from orchestrator.spec.refusal import Refusal, quoted, suggest

_LARGEST_INPUTS = 2**30
_DTYPES: dict[int, str] = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name)): name for name in get_args(DataType)
}

Dimensions = tuple[int | str, ...]
"""A shape as a file declares it, with a name for each open dimension."""


@dataclass(frozen=True)
class TensorSpec:
    name: str
    shape: tuple[int, ...]
    dtype: str


def settle_inputs(graph: onnx.GraphProto, given: Mapping[str, InputSpec]) -> tuple[TensorSpec, ...]:
    """Raises Refusal where the job contradicts the model, or where both leave something open."""
    names = [value.name for value in graph.input]
    for name in given:
        if name not in names:
            remedy = suggest(name, names) if names else "Remove it: the model takes no inputs."
            raise Refusal(f"the model has no input {quoted(name)}", remedy, ("inputs", name))
    shapes = {v.name: _settled_shape(v, given.get(v.name, InputSpec())) for v in graph.input}
    _refuse_open(shapes)
    inputs = tuple(
        TensorSpec(value.name, tuple(map(int, shapes[value.name] or ())), dtype_of(value))
        for value in graph.input
    )
    if sum(math.prod(i.shape) * np.dtype(i.dtype).itemsize for i in inputs) > _LARGEST_INPUTS:
        raise Refusal("the inputs come to over 1 GiB", "Use smaller shapes.", ("inputs",))
    return inputs


def dtype_of(value: onnx.ValueInfoProto) -> str:
    if value.type.tensor_type.elem_type not in _DTYPES:
        cause = f"the model's {quoted(value.name)} is not a tensor of a supported type"
        remedy = f"Export it with inputs and outputs of {', '.join(_DTYPES.values())}."
        raise Refusal(cause, remedy, ("path",))
    return _DTYPES[value.type.tensor_type.elem_type]


def declare_shapes(values: Sequence[onnx.ValueInfoProto], tensors: Sequence[TensorSpec]) -> None:
    for value, tensor in zip(values, tensors, strict=True):
        element = value.type.tensor_type.elem_type
        value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, tensor.shape))


def _declared_shape(value: onnx.ValueInfoProto) -> Dimensions | None:
    """None when even the rank is open."""
    if not value.type.tensor_type.HasField("shape"):
        return None
    dimensions = value.type.tensor_type.shape.dim
    return tuple(d.dim_value if d.dim_value > 0 else d.dim_param or "?" for d in dimensions)


def _settled_shape(value: onnx.ValueInfoProto, given: InputSpec) -> Dimensions | None:
    name, dtype, declared = value.name, dtype_of(value), _declared_shape(value)
    if given.dtype not in (None, dtype):
        cause = f"the model's input {quoted(name)} is {dtype}, not {given.dtype}"
        raise Refusal(
            cause, "Remove `dtype`, or export the model again.", ("inputs", name, "dtype")
        )
    if given.shape is None:
        return declared
    if declared is not None and not _fits(given.shape, declared):
        cause = f"the model's input {quoted(name)} is {_spell(declared)}, not {_spell(given.shape)}"
        remedy = "Keep the model's dimensions, and choose only the open ones."
        raise Refusal(cause, remedy, ("inputs", name, "shape"))
    return given.shape


def _fits(shape: tuple[int, ...], declared: Dimensions) -> bool:
    return len(shape) == len(declared) and all(
        isinstance(wanted, str) or wanted == size
        for size, wanted in zip(shape, declared, strict=True)
    )


def _refuse_open(shapes: Mapping[str, Dimensions | None]) -> None:
    causes, lines = [], []
    for name, shape in shapes.items():
        if shape is None or any(isinstance(size, str) for size in shape):
            causes.append(f"{quoted(name)} is {'of any shape' if shape is None else _spell(shape)}")
            example = [1 if isinstance(size, str) else size for size in shape or ("?",)]
            key = name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
            lines.append(f"      {key}: {{shape: {example}}}")
    if causes:
        advice = "Add this under `model`, with your own sizes for the open dimensions:"
        remedy = "\n".join([advice, "    inputs:", *lines])
        raise Refusal(f"the model has open dimensions: {'; '.join(causes)}", remedy, ("inputs",))


def _spell(shape: Dimensions) -> str:
    return f"[{', '.join(map(str, shape))}]"
