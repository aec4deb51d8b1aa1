"""The graph passes on either side of scheduling."""

from typing import Any

import onnx
import tvm
from tvm import relax
from tvm.relax import transform
from tvm.relax.frontend.onnx import from_onnx


def import_kernels(onnx_path: str, target: Any) -> Any:
    """The model as calls to fused, unscheduled kernels."""
    passes = [
        transform.DecomposeOpsForInference(),
        # With channels last, every convolution vectorises along its output channels.
        transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "HWIO"]}),
        relax.backend.DispatchSampling(),
        relax.backend.DispatchSortScan(),
        transform.LegalizeOps(),
        transform.AnnotateTIROpPattern(),
        transform.FoldConstant(),
        transform.FuseOps(),
        transform.FuseTIR(),
    ]
    if target.kind.name == "llvm":
        passes.append(transform.AttachAttrLayoutFreeBuffers())
    return _apply(passes, from_onnx(onnx.load(onnx_path)), target)


def compile_scheduled(module: Any, target: Any) -> Any:
    """Pack the weights as the schedules want them, and compile for the Relax VM."""
    module = _apply(
        [transform.SplitLayoutRewritePreproc(), transform.FoldConstant()], module, target
    )
    module = _apply([transform.DeadCodeElimination()], module, target)
    with tvm.transform.PassContext(opt_level=3):
        return relax.build(module, target, relax_pipeline=relax.get_pipeline("default_build"))


def _apply(passes: list[Any], module: Any, target: Any) -> Any:
    with target, tvm.transform.PassContext(opt_level=3):
        return tvm.transform.Sequential(passes)(module)
