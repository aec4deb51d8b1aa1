"""What a good innermost tile looks like on a CPU. Both tuners start their search from this.

A reduction runs near the core's peak when its innermost tile of outputs stays in vector registers,
and is large enough to hide the latency of a multiply-add. Few random tilings are like that.
"""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.messages.protocol import Machine

_ACCUMULATORS_TO_HIDE_LATENCY = 8
_REGISTERS_FOR_OPERANDS = 2
LARGEST_FACTOR = 64


@dataclass(frozen=True)
class VectorUnit:
    lanes: int
    registers: int

    @classmethod
    def of(cls, machine: Machine) -> "VectorUnit":
        triple = machine.target.get("mtriple", "")
        has_32 = machine.vector_bytes >= 64 or triple.startswith(("aarch64", "arm64"))
        return cls(lanes=max(1, machine.vector_bytes // 4), registers=32 if has_32 else 16)

    def merit(self, tile: Sequence[int]) -> float:
        """From 0 to 1, for the tile's extent along each output axis. The last is vectorised."""
        rows, vectors = math.prod(tile[:-1]), math.ceil(tile[-1] / self.lanes)
        accumulators = rows * vectors
        lanes_used = tile[-1] / (vectors * self.lanes)
        latency_hidden = min(1, accumulators / _ACCUMULATORS_TO_HIDE_LATENCY)
        spare = self.registers - _REGISTERS_FOR_OPERANDS
        kept_in_registers = min(1, spare / accumulators) ** 2
        # Each step loads one operand a row and one a vector, so a square tile loads least.
        reuse = min(1, accumulators / (rows + vectors)) ** 0.5
        return float(lanes_used * latency_hidden * kept_in_registers * reuse)

    def split_outputs(self, extents: Sequence[int], rng: random.Random | None) -> list[list[int]]:
        """Four factors of each extent, outermost first: a likely tiling, or else the likeliest."""
        if not extents:
            return []
        # Only the last three axes take part in the register tile.
        choices = [[1]] * len(extents[:-3]) + [_divisors(n, LARGEST_FACTOR) for n in extents[-3:]]
        tiles = list(itertools.product(*choices))
        merits = [self.merit(tile) for tile in tiles]
        if rng:
            tile = rng.choices(tiles, [merit**6 for merit in merits])[0]
        else:
            tile = tiles[merits.index(max(merits))]
        rests = [extent // inner for extent, inner in zip(extents, tile, strict=True)]
        if rng:
            outermost = [rng.choice([1, rest, rng.choice(_divisors(rest, rest))]) for rest in rests]
        elif extents[-1] > math.prod(extents[:-1]):
            # More channels than pixels: finish with one panel of weights before the next.
            outermost = [1] * len(rests[:-1]) + rests[-1:]
        else:
            outermost = rests
        levels = zip(outermost, rests, tile, strict=True)
        return [[outer, rest // outer, 1, inner] for outer, rest, inner in levels]


def split_reduction(extent: int, rng: random.Random | None) -> list[int]:
    """Two factors. The inner loop is short, so that it can be unrolled."""
    inner = rng.choice(_divisors(extent, 8)) if rng else _divisors(extent, 4)[-1]
    return [extent // inner, inner]


def _divisors(extent: int, at_most: int) -> list[int]:
    return [factor for factor in range(1, min(extent, at_most) + 1) if extent % factor == 0]
