"""A lattice of the air between obstacles, and Laplace's equation on it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from polysense.core.arrays import Array, Vector, inlined, kernel
from polysense.core.errors import PolysenseError
from polysense.core.processes import one_thread
from polysense.core.transforms import transform_points
from polysense.core.vectors import add_scaled
from polysense.sim.physics.world import World
from polysense.sim.sensors.olfaction.obstacles import Walls, in_sight, obstacle_bodies, walls_of

NODES = 40_000


@inlined
def cell_of(point: Vector, low: Array, step: float, counts: Array) -> tuple[int, Vector]:
    """The first node of the lattice cell nearest a point, and how far through that cell the point is."""
    x = min(max((point[0] - low[0]) / step, 0.0), counts[0] - 1.000001)
    y = min(max((point[1] - low[1]) / step, 0.0), counts[1] - 1.000001)
    z = min(max((point[2] - low[2]) / step, 0.0), counts[2] - 1.000001)
    return (int(x) * counts[1] + int(y)) * counts[2] + int(z), (x - int(x), y - int(y), z - int(z))


@inlined
def corner_of(first: int, shares: Vector, corner: int, counts: Array) -> tuple[int, float]:
    """One of a cell's eight nodes, and its trilinear weight."""
    i, j, k = corner >> 2, corner >> 1 & 1, corner & 1
    weight = (shares[0] if i else 1 - shares[0]) * (shares[1] if j else 1 - shares[1])
    return first + (i * counts[1] + j) * counts[2] + k, weight * (shares[2] if k else 1 - shares[2])


def solved(matrix: Any, load: Array, what: str, **how: Any) -> Array:
    """By conjugate gradients."""
    from scipy.sparse.linalg import cg

    with one_thread():
        found, failed = cg(matrix, load, **how)
    if failed:
        raise PolysenseError(f"{what} did not converge")
    return found


class AirLattice:
    """Nodes round the obstacles, the sources and the robot. `open[axis]` says which are joined to the next one along.

    A gap narrower than `step` may be taken as closed.
    """

    def __init__(self, world: World) -> None:
        scene, self.walls = world.scene, walls_of(world)
        self.ground = bool(scene.grounds)
        boxes = {
            body: transform_points(world.poses[body], solid.corners)
            for body, solid in enumerate(scene.solids)
            if solid and body not in scene.grounds
        }
        spots = np.concatenate(list(boxes.values()))
        margin = 0.25 * np.ptp(spots, axis=0).max()
        low, high = spots.min(0) - margin, spots.max(0) + margin
        low[2] = 0.0 if self.ground else low[2]
        self.step = float(np.cbrt((high - low).prod() / NODES))
        self.low, self.counts = low + self.step / 2, np.maximum(np.ceil((high - low) / self.step), 3).astype(int)
        self.open = np.ones((3, *self.counts), bool)
        for body in obstacle_bodies(world):
            _close(self.walls, self.low, self.step, around(boxes[body], self.low, self.step, self.counts), self.open)
        self.open[0, -1] = self.open[1, :, -1] = self.open[2, :, :, -1] = False
        # Each side through which gas may leave: its axis, its sign and its nodes. The ground is closed.
        self.faces: list[tuple[int, int, Any]] = [
            (axis, sign, (*[slice(None)] * axis, end))
            for axis in range(3)
            for end, sign in ((0, -1), (-1, 1))
            if not (self.ground and (axis, end) == (2, 0))
        ]

    def along(self, direction: Array) -> Array:
        """Each node's place, times a vector."""
        x, y, z = (
            part * (low + self.step * np.arange(n))
            for part, low, n in zip(direction, self.low, self.counts, strict=True)
        )
        return x[:, None, None] + y[:, None] + z

    @cached_property
    def regions(self) -> Array:
        """A number for each node, which it shares with all that gas can reach from it."""
        from scipy import ndimage

        woven = np.zeros(2 * self.counts, bool)  # nodes, with their edges between them
        woven[::2, ::2, ::2] = True
        woven[1::2, ::2, ::2], woven[::2, 1::2, ::2], woven[::2, ::2, 1::2] = self.open
        return ndimage.label(woven)[0][::2, ::2, ::2]

    def outflow(self, leaks: Array, x: Array) -> Array:
        """(laplacian + leaks) x."""
        return _outflow(self.open, leaks, x.reshape(leaks.shape))

    def solver(self, leaks: Array, tolerance: float) -> Callable[[Array], Array]:
        """From an outflow to its x. The same box with no obstacles, whose equation separates by axis, is so near a
        guess that a few steps correct it."""
        from scipy.sparse.linalg import LinearOperator

        shape, ends = leaks.shape, {(axis, sign): np.median(leaks[nodes]) for axis, sign, nodes in self.faces}
        rates, ways = [], []
        for axis, count in enumerate(shape):
            line = 2 * np.eye(count) - np.eye(count, k=1) - np.eye(count, k=-1)
            line[0, 0], line[-1, -1] = (1 + ends.get((axis, sign), 0.0) for sign in (-1, 1))
            values, vectors = np.linalg.eigh(line)
            rates.append(values.astype(np.float32))
            ways.append(vectors.astype(np.float32))
        spread, (x, y, z) = 1 / (rates[0][:, None, None] + rates[1][:, None] + rates[2]), ways
        airy = self.open.any(0)
        for axis in range(3):
            airy |= np.roll(self.open[axis], 1, axis)

        def turned(field: Array, x: Array, y: Array, z: Array) -> Array:
            return (x @ (y @ (field.reshape(-1, shape[2]) @ z.T).reshape(shape)).reshape(shape[0], -1)).reshape(shape)

        def guess(load: Array) -> Array:
            return turned(turned(load.astype(np.float32), x.T, y.T, z.T) * spread, x, y, z) * airy

        matrix, near = (
            LinearOperator((leaks.size,) * 2, each, dtype=float)
            for each in (lambda x: self.outflow(leaks, x), lambda b: guess(b).astype(float))
        )
        what = "the gas field among these obstacles"
        return lambda load: solved(
            matrix, (load * airy).ravel(), what, M=near, rtol=tolerance, atol=1e-10, maxiter=3000
        ).reshape(shape)


def around(corners: Array, low: Array, step: float, counts: Array) -> Array:
    """The first node of a lattice that a box may affect, and the end, along each axis."""
    box = (corners - low) / step
    return np.array([box.min(0) - 1.5, box.max(0) + 2]).astype(int).clip(0, counts)


@kernel
def _close(walls: Walls, low: Array, step: float, ends: Array, opening: Array) -> None:
    for i in range(ends[0, 0], ends[1, 0]):
        for j in range(ends[0, 1], ends[1, 1]):
            for k in range(ends[0, 2], ends[1, 2]):
                here = add_scaled(low, (i, j, k), step)
                for axis in range(3):
                    there = add_scaled(here, (axis == 0, axis == 1, axis == 2), step)
                    opening[axis, i, j, k] = in_sight(walls, here, there, False)


@kernel
def _outflow(opening: Array, leaks: Array, x: Array) -> Array:
    found, flat = leaks * x, x.ravel()
    out = found.ravel()
    for axis, stride in enumerate((x.shape[1] * x.shape[2], x.shape[2], 1)):
        flows = opening[axis].ravel()[:-stride] * (flat[:-stride] - flat[stride:])
        lower, upper = out[:-stride], out[stride:]
        lower += flows
        upper -= flows
    return found
