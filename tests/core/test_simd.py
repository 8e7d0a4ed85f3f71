"""SIMD vectors must give what NumPy gives."""

import numba
import numpy as np
import pytest

from polysense.core import simd
from polysense.core.simd import WIDTH, floor, gather, maximum, minimum, sqrt, to_float, to_int, where


def use_every_operation(x, table):
    index = to_int(minimum(maximum(floor(x * 3), 0), 9))
    bits = (index * 77 ^ 5) >> 1 & 31 | index << 6
    return where(x > 1, gather(table, index) - sqrt(x * x + 2), 1 / (2.5 - minimum(x, 2)) + to_float(bits))


def test_one_function_serves_scalars_and_vectors():
    compiled = numba.njit(use_every_operation)

    @numba.njit
    def run_both(xs, table, out):
        for i in range(0, len(xs), WIDTH):
            simd.store(out[0], i, compiled(simd.load(xs, i), table))
        for i in range(len(xs)):
            out[1, i] = compiled(xs[i], table)

    rng = np.random.default_rng(0)
    xs = rng.normal(1, 2, 160).astype("f4")
    table = rng.random(10, "f4")
    out = np.zeros((2, 160), "f4")
    run_both(xs, table, out)
    index = np.floor(xs * 3).clip(0, 9).astype(int)
    bits = (index * 77 ^ 5) >> 1 & 31 | index << 6
    expected = np.where(xs > 1, table[index] - np.sqrt(xs * xs + 2), 1 / (2.5 - xs.clip(max=2)) + bits)
    assert out == pytest.approx(np.stack([expected] * 2), rel=1e-5)


def test_vectors_are_reduced_and_stored_as_masked_pixels():
    @numba.njit
    def work(image):
        lane = simd.lane_indices()
        simd.store_colours(image, 2, lane * 0x010101 + 0x7F020100, (lane > 2) & (lane <= 12))
        return (
            simd.reduce_sum(to_float(lane)),
            simd.reduce_min(3.5 - lane),
            simd.reduce_any(lane >= 15),
            simd.reduce_any(lane < 0),
        )

    image = np.full((20, 3), 200, np.uint8)
    assert work(image) == (120, -11.5, True, False)
    assert (image[5:15] == np.arange(3, 13)[:, None] + [0, 1, 2]).all()
    assert (np.delete(image, range(5, 15), 0) == 200).all()
