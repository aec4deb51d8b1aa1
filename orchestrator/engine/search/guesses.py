"""Educated guesses. The likeliest is an untuned kernel's schedule; the others start its search."""

import math
import random

from orchestrator.engine.search.tiling import AHEAD, INLINE, Factors, Outline, Tiling, divisors
from orchestrator.engine.search.vector_unit import VectorUnit


def likeliest(outline: Outline, unit: VectorUnit) -> Tiling:
    extents, tile = outline.outputs, unit.suited_to(outline).likeliest_tile(outline.outputs)
    rests = [extent // inner for extent, inner in zip(extents, tile, strict=True)]
    outermost = rests
    if extents and extents[-1] > math.prod(extents[:-1]):
        # More channels than pixels: finish with one panel of weights before the next.
        outermost = [1] * len(rests[:-1]) + rests[-1:]
    return _around(outline, tile, outermost, unrolls_reduction=outline.is_a_window)


def likely(outline: Outline, unit: VectorUnit, rng: random.Random) -> Tiling:
    tile = unit.suited_to(outline).likely_tile(outline.outputs, rng)
    rests = [extent // inner for extent, inner in zip(outline.outputs, tile, strict=True)]
    outermost = [rng.choice([1, rest, rng.choice(divisors(rest))]) for rest in rests]
    unrolls = outline.is_a_window and rng.random() < 0.8
    return _around(outline, tile, outermost, unrolls)


def _around(
    outline: Outline, tile: Factors, outermost: list[int], unrolls_reduction: bool
) -> Tiling:
    levels = zip(outline.outputs, outermost, tile, strict=True)
    return Tiling(
        tuple((outer, extent // outer // inner, 1, inner) for extent, outer, inner in levels),
        tuple((1, extent) if unrolls_reduction else (extent, 1) for extent in outline.reductions),
        unroll=512 if unrolls_reduction else 64,
        padding=INLINE if unrolls_reduction else AHEAD,
    )
