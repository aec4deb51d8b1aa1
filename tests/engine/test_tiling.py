import math
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.engine.tiling import VectorUnit, split_reduction

AVX2, NEON = VectorUnit(lanes=8, registers=16), VectorUnit(lanes=4, registers=32)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 1024), min_size=1, max_size=6), st.none() | st.integers())
def test_every_tiling_is_exact(extents, seed):
    rng = None if seed is None else random.Random(seed)
    assert [math.prod(factors) for factors in AVX2.split_outputs(extents, rng)] == extents
    assert math.prod(split_reduction(extents[0], rng)) == extents[0]


def test_the_likeliest_tile_fills_the_registers_without_spilling():
    for unit in (AVX2, NEON):
        *rows, columns = (factors[-1] for factors in unit.split_outputs([1, 56, 56, 128], None))
        assert columns % unit.lanes == 0
        assert 8 <= math.prod(rows) * columns // unit.lanes < unit.registers


def test_idle_lanes_and_spills_count_against_a_tile():
    assert AVX2.merit([4, 16]) > max(AVX2.merit(tile) for tile in ([4, 9], [28, 64], [1, 8]))
