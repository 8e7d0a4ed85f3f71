"""Bodies' true surfaces, as kernels read them: signed distance, and fine relief on top."""

from collections.abc import Iterable

import numpy as np

from polysense.arrays import Array, Record, Vector, inlined
from polysense.sim.scene import Scene

GRID = np.dtype([("first", "i8"), ("counts", "i8", 3), ("origin", "f8", 3), ("step", "f8"), ("scale", "f8")])
_RELIEF_RMS = 0.37  # of smoothly blended lattice values that are uniform in [-1, 1]


def distance_grids(scene: Scene, bodies: Iterable[int]) -> tuple[Array, Array]:
    """A `GRID` for each body of the scene, filled in for `bodies`, and the values that they index."""
    grids, values, firsts = np.zeros(len(scene.solids), GRID), [np.zeros(0, np.float32)], {}
    for body in bodies:
        solid = scene.solids[body]
        assert solid is not None
        field, scale = solid.shape.field, solid.scale
        if solid.shape.key not in firsts:
            firsts[solid.shape.key] = sum(map(len, values))
            values.append(field.values.ravel())
        grids[body] = (firsts[solid.shape.key], field.values.shape, field.origin * scale, field.step * scale, scale)
    return grids, np.concatenate(values)


@inlined
def _between(a: float, b: float, share: float) -> float:
    return a + share * (b - a)


@inlined
def _within(place: float, count: int) -> tuple[int, float, float]:
    """A cell, the share of the way through it, and how far outside the grid `place` is."""
    held = min(max(place, 0.0), count - 1.000001)
    return int(held), held - int(held), place - held


@inlined
def distance(grid: Record, values: Array, point: Vector) -> float:
    """Metres from a point in a body's frame to its surface; negative inside."""
    i, u, dx = _within((point[0] - grid["origin"][0]) / grid["step"], grid["counts"][0])
    j, v, dy = _within((point[1] - grid["origin"][1]) / grid["step"], grid["counts"][1])
    k, w, dz = _within((point[2] - grid["origin"][2]) / grid["step"], grid["counts"][2])
    row, sheet, one = (np.uint64(grid["counts"][2]), np.uint64(grid["counts"][1] * grid["counts"][2]), np.uint64(1))
    near = np.uint64(grid["first"]) + np.uint64(i) * sheet + np.uint64(j) * row + np.uint64(k)
    far = near + sheet
    low = _between(
        _between(values[near], values[near + one], w), _between(values[near + row], values[near + row + one], w), v
    )
    high = _between(
        _between(values[far], values[far + one], w), _between(values[far + row], values[far + row + one], w), v
    )
    found, beyond = _between(low, high, u) * grid["scale"], dx * dx + dy * dy + dz * dz
    if beyond > 0:  # the least that it can be, since the surface lies within the grid
        return np.sqrt(found * found + beyond * grid["step"] ** 2)
    return found


@inlined
def _lattice_value(i: int, j: int, k: int) -> float:
    bits = ((i * 0x8DA6B343) ^ (j * 0xD8163841) ^ (k * 0xCB1AB31F)) & 0x7FFFFFFF
    bits = ((bits ^ (bits >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
    return (((bits ^ (bits >> 12)) * 0x297A2D39) & 0x7FFFFFFF) / 2.0**30 - 1.0


@inlined
def _blend(place: float) -> tuple[int, float]:
    share = place - np.floor(place)
    return int(np.floor(place)), share * share * (3 - 2 * share)


@inlined
def relief(matter: Record, point: Vector, finest: float) -> float:
    """How far the surface stands proud at a point in a body's frame. Roughness below `finest` is left out."""
    height = 0.0
    if matter["ridge_height"] > 0:
        height = 0.5 * matter["ridge_height"] * np.cos(2 * np.pi * point[0] / matter["ridge_spacing"])
    if matter["roughness"] > finest:
        scale = 2 / matter["grain"]
        (i, u), (j, v), (k, w) = _blend(point[0] * scale), _blend(point[1] * scale), _blend(point[2] * scale)
        bumps = 0.0
        for x, share in ((i, 1 - u), (i + 1, u)):
            near = _between(_lattice_value(x, j, k), _lattice_value(x, j, k + 1), w)
            far = _between(_lattice_value(x, j + 1, k), _lattice_value(x, j + 1, k + 1), w)
            bumps += share * _between(near, far, v)
        height += bumps * matter["roughness"] / _RELIEF_RMS
    return height
