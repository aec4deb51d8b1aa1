"""What a good innermost tile looks like on a CPU.

A reduction runs near the core's peak when its innermost tile of outputs stays in vector registers,
and is large enough to hide the latency of a multiply-add. Few random tilings are like that.
"""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from orchestrator.engine.search.tiling import LoopExtents, divisors

_ACCUMULATORS_TO_HIDE_LATENCY = 12
_REGISTERS_FOR_OPERANDS = 2
_REGISTERS_BESIDE_A_WINDOW = 10
_ODD_WIDTH_PENALTY = 0.2  # LLVM spills rows of vectors whose length is not a power of two.


@dataclass(frozen=True)
class VectorUnit:
    """A CPU's vector registers: how many float32 values each holds, and how many there are."""

    lanes: int
    registers: int

    def suited_to(self, loop_extents: LoopExtents) -> "VectorUnit":
        """Return the registers left for a tile. An unrolled window keeps its weights in some."""
        if not loop_extents.is_a_window:
            return self
        return replace(self, registers=min(self.registers, _REGISTERS_BESIDE_A_WINDOW))

    def score(self, tile: Sequence[int]) -> float:
        """Rate a tile from 0 to 1, given its extent along each output axis."""
        if not tile:
            return 1.0
        *row_extents, width = tile
        rows, vectors = math.prod(row_extents), math.ceil(width / self.lanes)
        accumulators = rows * vectors
        lanes_used = width / (vectors * self.lanes)
        if rows > 1 and width.bit_count() > 1:
            lanes_used *= _ODD_WIDTH_PENALTY
        latency_hidden = min(1, accumulators / _ACCUMULATORS_TO_HIDE_LATENCY) ** 0.7
        spare = self.registers - _REGISTERS_FOR_OPERANDS
        kept_in_registers = min(1, spare / accumulators) ** 3
        # Each step loads one operand a row and one a vector, so a square tile loads least.
        reuse = min(1, accumulators / (rows + vectors) / 2) ** 0.25
        return float(lanes_used * latency_hidden * kept_in_registers * reuse)

    def default_tile(self, loop_extents: LoopExtents) -> tuple[int, ...]:
        """Return the tile with the highest score."""
        return max(_tiles(loop_extents.outputs, loop_extents.limits.largest_factor), key=self.score)

    def random_tile(self, loop_extents: LoopExtents, rng: random.Random) -> tuple[int, ...]:
        """Return a random tile, with a strong bias towards high scores."""
        tiles, odds = _odds(self, loop_extents.outputs, loop_extents.limits.largest_factor)
        return rng.choices(tiles, cum_weights=odds)[0]


@lru_cache(maxsize=64)
def _odds(
    unit: VectorUnit, extents: tuple[int, ...], largest: int
) -> tuple[list[tuple[int, ...]], list[float]]:
    tiles = _tiles(extents, largest)
    return tiles, list(itertools.accumulate(unit.score(tile) ** 6 for tile in tiles))


def _tiles(extents: tuple[int, ...], largest: int) -> list[tuple[int, ...]]:
    # Only the last three axes take part.
    choices = [[1]] * len(extents[:-3]) + [divisors(n, largest) for n in extents[-3:]]
    return list(itertools.product(*choices))
