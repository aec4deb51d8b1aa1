"""Seeded inputs, and the outputs that they should give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from orchestrator.models.runtime import Array, run_reference
from orchestrator.models.tensors import TensorSpec
from orchestrator.spec.refusal import Refusal


@dataclass(frozen=True)
class Sample:
    inputs: list[Array]
    outputs: list[Array]


def take_sample(model: onnx.ModelProto, inputs: Sequence[TensorSpec], seed: int) -> Sample:
    """Inputs of both signs, or else positive ones, for models that take a root or a logarithm."""
    random = np.random.default_rng(seed)
    for positive in (False, True):
        values = {tensor.name: _random_values(tensor, random, positive) for tensor in inputs}
        outputs = run_reference(model, values)
        if not any(np.isnan(output).any() for output in outputs):
            return Sample(list(values.values()), outputs)
    raise Refusal(
        "the model gives NaN for random inputs, so no module of it could be verified",
        "Check its weights, or try another `seed`.",
        ("path",),
    )


def _random_values(tensor: TensorSpec, random: np.random.Generator, positive: bool) -> Array:
    values: Array
    if np.dtype(tensor.dtype).kind != "f":
        # Integers are often indices, which compiled code does not check.
        values = random.integers(int(positive), 2, tensor.shape, np.uint8)
    elif positive:
        values = 1 - random.random(tensor.shape, np.float32) / 2
    else:
        values = random.standard_normal(tensor.shape, np.float32)
    return np.asarray(values, tensor.dtype)
