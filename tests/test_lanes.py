"""Sixteen at once must equal numpy, one at a time."""

import numba
import numpy as np
import pytest

from polysense.core import simd as lanes
from polysense.core.simd import (
    WIDTH,
    floor,
    gather,
    lane_indices,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    to_float,
    to_int,
    where,
)


def mixed(x, table):
    cell = to_int(minimum(maximum(floor(x * 3), 0), 9))
    bits = (cell * 77 ^ 5) >> 1 & 31 | cell << 6
    return where(x > 1, gather(table, cell) - sqrt(x * x + 2), 1 / (2.5 - minimum(x, 2)) + to_float(bits))


def test_one_function_serves_one_number_or_sixteen():
    compiled = numba.njit(mixed)

    @numba.njit
    def both(xs, table, out):
        for i in range(0, len(xs), WIDTH):
            store(out[0], i, compiled(load(xs, i), table))
        for i in range(len(xs)):
            out[1, i] = compiled(xs[i], table)

    rng = np.random.default_rng(0)
    xs, table, out = rng.normal(1, 2, 160).astype("f4"), rng.random(10, "f4"), np.zeros((2, 160), "f4")
    both(xs, table, out)
    cell = np.floor(xs * 3).clip(0, 9).astype(int)
    bits = (cell * 77 ^ 5) >> 1 & 31 | cell << 6
    expected = np.where(xs > 1, table[cell] - np.sqrt(xs * xs + 2), 1 / (2.5 - xs.clip(max=2)) + bits)
    assert out == pytest.approx(np.stack([expected] * 2), rel=1e-5)


def test_lanes_are_summed_searched_and_written_as_pixels():
    @numba.njit
    def work(image):
        lanes.store_colours(
            image, 2, lane_indices() * 0x010101 + 0x7F020100, (lane_indices() > 2) & (lane_indices() <= 12)
        )
        return (
            lanes.reduce_sum(to_float(lane_indices())),
            lanes.reduce_min(3.5 - lane_indices()),
            lanes.reduce_any(lane_indices() >= 15),
            lanes.reduce_any(lane_indices() < 0),
        )

    image = np.full((20, 3), 200, np.uint8)
    assert work(image) == (120, -11.5, True, False)
    assert (image[5:15] == np.arange(3, 13)[:, None] + [0, 1, 2]).all() and (
        np.delete(image, range(5, 15), 0) == 200
    ).all()
