"""From a job's `model` section to the files that the engine works from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from orchestrator.models.builtin import build_builtin
from orchestrator.models.onnx_file import read_onnx
from orchestrator.models.runtime import simplify
from orchestrator.models.sample import Sample, take_sample
from orchestrator.models.tensors import TensorSpec, declare_shapes, dtype_of, settle_inputs
from orchestrator.spec.job import Job
from orchestrator.spec.model import ModelSpec
from orchestrator.spec.refusal import Refusal

__all__ = ["PreparedModel", "TensorSpec", "describe_model", "prepare_model"]

Tensors = tuple[TensorSpec, ...]

# From 4 on, weights need not be inputs. The relay toolchain's onnx 1.18 reads up to 11.
_OLDEST_IR, _NEWEST_IR = 4, 11


@dataclass(frozen=True)
class PreparedModel:
    digest: str
    """Of the graph, its weights and the shapes of its inputs."""
    onnx_path: Path
    """What TVM imports: one file, simplified, with every input's and output's shape fixed."""
    inputs: Tensors
    outputs: Tensors
    inputs_path: Path
    """An .npz of sample inputs: arr_0, arr_1 and so on."""
    reference_path: Path
    """An .npz of ONNX Runtime's outputs for them, from the graph before it was simplified."""


@dataclass(frozen=True)
class _Checked:
    model: onnx.ModelProto
    inputs: Tensors
    outputs: Tensors
    sample: Sample


def prepare_model(job: Job, folder: Path) -> PreparedModel:
    checked = _check(job)
    prepared = PreparedModel(
        digest=hashlib.sha256(checked.model.SerializeToString(deterministic=True)).hexdigest(),
        onnx_path=folder / "model.onnx",
        inputs=checked.inputs,
        outputs=checked.outputs,
        inputs_path=folder / "inputs.npz",
        reference_path=folder / "reference.npz",
    )
    declare_shapes(checked.model.graph.output, checked.outputs)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(simplify(checked.model), prepared.onnx_path)
    np.savez(prepared.inputs_path, *checked.sample.inputs)
    np.savez(prepared.reference_path, *checked.sample.outputs)
    return prepared


def describe_model(job: Job) -> tuple[Tensors, Tensors]:
    """The inputs and outputs. Raises what `prepare_model` would, and writes nothing."""
    checked = _check(job)
    return checked.inputs, checked.outputs


def _check(job: Job) -> _Checked:
    try:
        model = _load(job.model)
        inputs = settle_inputs(model.graph, job.model.inputs)
        declare_shapes(model.graph.input, inputs)
        dtypes = [dtype_of(value) for value in model.graph.output]
        sample = take_sample(model, inputs, job.model.seed)
    except Refusal as refusal:
        raise job.error_at(("model", *refusal.at), refusal.cause, refusal.remedy) from None
    outputs = tuple(
        TensorSpec(value.name, array.shape, dtype)
        for value, array, dtype in zip(model.graph.output, sample.outputs, dtypes, strict=True)
    )
    return _Checked(model, inputs, outputs, sample)


def _load(spec: ModelSpec) -> onnx.ModelProto:
    if spec.builtin:
        return build_builtin(spec.builtin, spec.resolution, spec.width, spec.seed)
    assert spec.path
    model = read_onnx(spec.path)
    graph = model.graph
    # Older exporters list the weights as inputs too, which stops them from being folded.
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    del graph.input[:]
    graph.input.extend(inputs)
    # Shapes noted at export may be for other sizes than the job's.
    del graph.value_info[:]
    for output in graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    model.ir_version = min(max(model.ir_version, _OLDEST_IR), _NEWEST_IR)
    return model
