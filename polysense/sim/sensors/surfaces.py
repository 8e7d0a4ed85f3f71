"""Bodies' true surfaces, as kernels read them: signed distance, and fine relief on top."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from polysense.core.arrays import Array, Record, inlined
from polysense.core.simd import floor, gather, maximum, minimum, sqrt, to_int, where
from polysense.sim.physics.scene import Scene

GRID = np.dtype([("first", "i8"), ("counts", "i8", 3), ("origin", "f8", 3), ("step", "f8"), ("scale", "f8")])
_RELIEF_RMS = 0.37  # of smoothly blended lattice values that are uniform in [-1, 1]


def distance_grids(scene: Scene, bodies: Iterable[int]) -> tuple[Array, Array]:
    """A `GRID` for each body of the scene, filled in for `bodies`, and the values that they index."""
    grids, values, firsts = np.zeros(len(scene.solids), GRID), [np.zeros(0, np.float32)], {}
    for body in bodies:
        solid = scene.solids[body]
        assert solid is not None
        field, scale = solid.shape.sdf, solid.scale
        if solid.shape.key not in firsts:
            firsts[solid.shape.key] = sum(map(len, values))
            values.append(field.values.ravel())
        grids[body] = (firsts[solid.shape.key], field.values.shape, field.origin * scale, field.step * scale, scale)
    return grids, np.concatenate(values)


@inlined
def _between(a: Any, b: Any, share: Any) -> Any:
    return a + share * (b - a)


@inlined
def _within(grid: Record, axis: int, at: Any) -> tuple[Any, Any, Any]:
    """A cell, the share of the way through it, and how many cells outside the grid `at` is."""
    place = (at - grid["origin"][axis]) * (1 / grid["step"])
    held = minimum(maximum(place, 0.0), grid["counts"][axis] - 1.001)
    return to_int(held), held - floor(held), place - held


@inlined
def _along_z(values: Array, first: Any, share: Any) -> Any:
    return _between(gather(values, first), gather(values, first + 1), share)


@inlined
def distance(grid: Record, values: Array, point: Any) -> Any:
    """Metres from a point in a body's frame, or from lanes of them, to its surface; negative inside."""
    (i, u, dx), (j, v, dy), (k, w, dz) = (
        _within(grid, 0, point[0]),
        _within(grid, 1, point[1]),
        _within(grid, 2, point[2]),
    )
    row, sheet = grid["counts"][2], grid["counts"][1] * grid["counts"][2]
    near = grid["first"] + i * sheet + j * row + k
    low = _between(_along_z(values, near, w), _along_z(values, near + row, w), v)
    high = _between(_along_z(values, near + sheet, w), _along_z(values, near + sheet + row, w), v)
    found, beyond = _between(low, high, u) * grid["scale"], dx * dx + dy * dy + dz * dz
    # Beyond the grid, this is the least that it can be, since the surface lies within.
    return where(beyond > 0, sqrt(found * found + beyond * grid["step"] ** 2), found)


@inlined
def _lattice_value(i: Any, j: Any, k: Any) -> Any:
    bits = ((i * 0x8DA6B343) ^ (j * 0xD8163841) ^ (k * 0xCB1AB31F)) & 0x7FFFFFFF
    bits = ((bits ^ (bits >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
    return (((bits ^ (bits >> 12)) * 0x297A2D39) & 0x7FFFFFFF) * 2.0**-30 - 1.0


@inlined
def _blend(place: Any) -> tuple[Any, Any]:
    share = place - floor(place)
    return to_int(floor(place)), share * share * (3 - 2 * share)


@inlined
def _bumps(i: Any, j: Any, k: Any, v: Any, w: Any) -> Any:
    near = _between(_lattice_value(i, j, k), _lattice_value(i, j, k + 1), w)
    return _between(near, _between(_lattice_value(i, j + 1, k), _lattice_value(i, j + 1, k + 1), w), v)


@inlined
def _cosine(cycles: Any) -> Any:
    """To a part in ten thousand."""
    x = cycles - floor(cycles + 0.5)
    angle = 2 * np.pi * (0.25 - maximum(x, 0 - x))
    return angle * (1 - angle * angle * (1 / 6 - angle * angle * (1 / 120 - angle * angle / 5215)))


@inlined
def relief(matter: Record, point: Any, finest: float) -> Any:
    """How far the surface stands proud at a point in a body's frame. Roughness below `finest` is left out."""
    height = 0 * point[0]
    if matter["ridge_height"] > 0:
        height = 0.5 * matter["ridge_height"] * _cosine(point[0] * (1 / matter["ridge_spacing"]))
    if matter["roughness"] > finest:
        scale = 2 / matter["grain"]
        (i, u), (j, v), (k, w) = _blend(point[0] * scale), _blend(point[1] * scale), _blend(point[2] * scale)
        height += _between(_bumps(i, j, k, v, w), _bumps(i + 1, j, k, v, w), u) * (matter["roughness"] / _RELIEF_RMS)
    return height
