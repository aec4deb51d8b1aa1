"""Whether a module's outputs agree with the reference."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.spec.job import Verify


@dataclass(frozen=True)
class Comparison:
    ok: bool
    max_abs_error: float
    """Infinite where there is nothing to subtract: NaN, or a wrong shape or count."""
    detail: str


def compare_outputs(actual: Path, reference: Path, verify: Verify) -> Comparison:
    """Compare two .npz files that hold arr_0, arr_1 and so on."""
    got, expected = _arrays(actual), _arrays(reference)
    if len(got) != len(expected):
        return Comparison(False, math.inf, f"expected {len(expected)} outputs, got {len(got)}")
    results = [_compare(*pair, verify) for pair in zip(got, expected, strict=True)]
    faults = [f"output {n}: {result.detail}" for n, result in enumerate(results) if not result.ok]
    worst = max(result.max_abs_error for result in results)
    return Comparison(not faults, worst, "; ".join(faults) or f"largest error {worst:.3g}")


def _arrays(path: Path) -> list[NDArray[Any]]:
    with np.load(path) as archive:
        return [archive[f"arr_{index}"] for index in range(len(archive.files))]


def _compare(got: NDArray[Any], expected: NDArray[Any], verify: Verify) -> Comparison:
    if got.shape != expected.shape:
        detail = f"its shape is {list(got.shape)}, not {list(expected.shape)}"
        return Comparison(False, math.inf, detail)
    if nans := int((np.isnan(got) | np.isnan(expected)).sum()):
        return Comparison(False, math.inf, f"{nans} of {got.size} elements are NaN")
    wrong = got != expected
    with np.errstate(invalid="ignore"):  # Infinity minus itself, where the two agree.
        error = np.where(wrong, np.abs(got.astype(float) - expected.astype(float)), 0)
    if expected.dtype.kind == "f":
        wrong = error > _tolerance(expected.astype(float), verify)
    worst = float(error.max(initial=0))
    if not wrong.any():
        return Comparison(True, worst, "")
    where = np.unravel_index(np.where(wrong, error, -1).argmax(), got.shape)
    detail = (
        f"{wrong.sum()} of {got.size} elements differ, most at {[int(i) for i in where]}: "
        f"{got[where]!s} in place of {expected[where]!s}"
    )
    return Comparison(False, worst, detail)


def _tolerance(expected: NDArray[Any], verify: Verify) -> NDArray[Any]:
    """`atol` is a share of the output's mean magnitude.

    A fixed one would pass anything when all elements are tiny, and would fail on rounding alone
    when an element near zero is the difference of large numbers.
    """
    size = np.where(np.isfinite(expected), np.abs(expected), 0)
    scale = size.mean() if size.any() else 1
    return np.asarray(verify.rtol * size + verify.atol * scale)
