"""Gas that a draught carries through the voids of a pile, by finite volumes, in time.

    div(open² grad p) = 0,   u = open² grad p,   dc/dt = div(open D grad c - u c) + sources - c / LOST_IN

`open` is the share of a cell's face that no object blocks, so a narrow gap passes little. Outside the lattice the
air is clean, and moves with the draught and the wind, without gusts. The field starts steady. The flow is solved
again whenever something has moved and come to rest. The robot neither blocks nor stirs it.
"""

import numpy as np

from polysense.assets.gases import GASES
from polysense.core.arrays import Array, kernel
from polysense.core.errors import PolysenseError
from polysense.core.simd import WIDTH, load, maximum, reduce_any, reduce_sum, store
from polysense.core.transforms import transform_points
from polysense.core.vectors import row, to_local, to_world
from polysense.sim.physics.world import World
from polysense.sim.sensors.olfaction.lattice import around, cell_of, corner_of, solved
from polysense.sim.sensors.olfaction.sources import diffusivities
from polysense.sim.sensors.surfaces import pack_sdfs, signed_distance

NODES, GAS_COUNT = 26_000, len(GASES)
MARGIN, HEADROOM = 0.06, 0.18  # m of air beside the pile, and above it
PERIOD = 2.0  # s between steps of the field
LOST_IN = 3600.0  # s in which dust and damp soak gas up, which gives a sealed pocket a steady state; assumed
FADING = 0.04  # m over which gas thins out beyond the lattice


class Seepage:
    """Arrays over the lattice are flat, and their last axis is a node's upper face along x, y or z, or a gas,
    padded to fill the lanes."""

    def __init__(self, world: World) -> None:
        scene, air, self._world = world.scene, world.conditions.air, world
        self._bodies = [scene.body(i) for i, each in enumerate(scene.placements) if not each.is_ground]
        solids = {body: scene.placement(body).object for body in self._bodies}
        self._boxes = {body: each.corners for body, each in solids.items()}
        piled = [body for body in self._bodies if body in scene.free or solids[body].emission.any()] or self._bodies
        spots = np.concatenate(
            [np.zeros((int(not piled), 3)), *(transform_points(world.poses[b], self._boxes[b]) for b in piled)]
        )
        low, high = (spots.min(0) - MARGIN) * (1, 1, 0), spots.max(0) + np.array([MARGIN, MARGIN, HEADROOM])
        self.step = float(np.cbrt((high - low).prod() / NODES))
        # The outermost nodes stand for the air outside.
        self.low, self.counts = low - self.step / 2, np.ceil((high - low) / self.step).astype(int) + 2
        self._strides = np.array([self.counts[1] * self.counts[2], self.counts[2], 1])
        places = np.indices(self.counts).reshape(3, -1).T
        self._inner = ((places > 0) & (places < self.counts - 1)).all(1)
        self._pressure = places * self.step @ np.add(air.wind, (0, 0, air.draught))
        self._grids, self._values = pack_sdfs(world.layout, self._bodies)
        self._diffusivities = np.resize(diffusivities(air), WIDTH).astype(np.float32)
        self.ppm = np.zeros((len(places), WIDTH), np.float32)
        self._placed = self._seen = world.poses[self._bodies]
        self._time: float | None = None
        self._block()

    def concentrations(self, sources: Array, points: Array) -> Array:
        """ppm of each gas at each point, above the background."""
        world = self._world
        if self._time is None or world.time >= self._time + PERIOD:
            now = world.poses[self._bodies]
            shifted, moving = (
                np.abs(now - then)[:, :3, 3].max(1) > self.step / 3 for then in (self._placed, self._seen)
            )
            self._seen = now
            if (shifted & ~moving).any():
                self._placed = now
                self._block()
            rate = 0.0 if self._time is None else 1 / (world.time - self._time)
            fed = self.ppm * np.float32(rate * self.step**3)
            _emit(sources, world.poses, self.low, self.step, self.counts, self._airy, fed)
            keeping = np.float32((rate + 1 / LOST_IN) * self.step**3)
            lattice = self._airy, self._strides, self._gaps, self.flows
            if not _carry(*lattice, self._diffusivities, keeping, fed, 3e-3 if rate else 1e-4, self.ppm):
                raise PolysenseError("the gas field in this pile did not converge")
            self._time = world.time
        return _sample(points, self.low, self.step, self.counts, self._airy, self.ppm)

    def _block(self) -> None:
        """Find how open each face is, and the m³/s through it."""
        from scipy import sparse

        opening, poses = np.ones((len(self.ppm), 3)), self._world.poses
        for body in self._bodies:
            ends = around(transform_points(poses[body], self._boxes[body]), self.low, self.step, self.counts)
            _shade(self._grids[body], self._values, poses[body], self.low, self.step, ends, self._strides, opening)
        inner, easy = self._inner, opening**2
        ease = sum(easy[:, k] + np.roll(easy[:, k], stride) for k, stride in enumerate(self._strides))
        self._airy = airy = inner & (ease > 0)
        # Scaled by its diagonal, which is all the preconditioning that a warm start needs.
        scale = airy / np.sqrt(ease + 1e-6)
        bands = [-(easy[:, k] * scale * np.roll(scale, -s))[:-s] for k, s in enumerate(self._strides)]
        matrix = sparse.diags([np.ones(len(airy)), *bands, *bands], [0, *self._strides, *-self._strides])
        outside = self._pressure * ~inner
        pushed = scale * sum(
            easy[:, k] * np.roll(outside, -s) + np.roll(easy[:, k] * outside, s) for k, s in enumerate(self._strides)
        )
        last = self._pressure * airy * np.sqrt(ease + 1e-6)
        found = solved(matrix, pushed, "the flow through this pile", x0=last, rtol=2e-5)
        self._pressure = pressure = np.where(airy, found * scale, self._pressure)
        rises = np.column_stack([np.roll(pressure, -stride) - pressure for stride in self._strides])
        self.flows, self._gaps = (easy * rises * self.step).astype(np.float32), (opening * self.step).astype(np.float32)
        self._gaps[:: self.counts[2], 2] = 0  # air comes up through the ground, but gas does not diffuse into it
        self.ppm[~airy] = 0


@kernel
def _shade(
    grid: Array, values: Array, pose: Array, low: Array, step: float, ends: Array, strides: Array, opening: Array
) -> None:
    """Close the faces that a body lies across. One that is a cell and a half thick seals."""
    for i in range(ends[0, 0], ends[1, 0]):
        for j in range(ends[0, 1], ends[1, 1]):
            for k in range(ends[0, 2], ends[1, 2]):
                node = i * strides[0] + j * strides[1] + k
                for axis in range(3):
                    x, y, z = i + (axis == 0) / 2, j + (axis == 1) / 2, k + (axis == 2) / 2
                    at = to_local(pose, (low[0] + step * x, low[1] + step * y, low[2] + step * z))
                    blocked = min(max(0.5 - 2 * signed_distance(grid, values, at) / step, 0.0), 1.0)
                    left = opening[node, axis] - blocked
                    opening[node, axis] = left if left > 0.05 else 0.0


@kernel
def _in_air(
    point: tuple[float, float, float], low: Array, step: float, counts: Array, airy: Array
) -> tuple[Array, Array]:
    """The nodes round a point, and their weights among those that are in the air."""
    first, shares = cell_of(point, low, step, counts)
    nodes, weights = np.empty(8, np.int64), np.empty(8)
    for corner in range(8):
        nodes[corner], weights[corner] = corner_of(first, shares, corner, counts)
        weights[corner] = (weights[corner] + 1e-6) * airy[nodes[corner]]
    return nodes, weights / max(weights.sum(), 1e-12)


@kernel
def _emit(sources: Array, poses: Array, low: Array, step: float, counts: Array, airy: Array, fed: Array) -> None:
    for source in sources:
        for patch in range(len(source.patches)):
            point = to_world(poses[source.body], row(source.patches, patch))
            if _beyond(point, low, step, counts) < step:
                nodes, weights = _in_air(point, low, step, counts, airy)
                for corner in range(8):
                    for gas in range(len(source.rates)):
                        fed[nodes[corner], gas] += weights[corner] * source.rates[gas] / len(source.patches)


@kernel
def _beyond(point: tuple[float, float, float], low: Array, step: float, counts: Array) -> float:
    squares = 0.0
    for k in range(3):
        squares += max(low[k] + step - point[k], point[k] - low[k] - step * (counts[k] - 2), 0.0) ** 2
    return np.sqrt(squares)


@kernel
def _sample(points: Array, low: Array, step: float, counts: Array, airy: Array, ppm: Array) -> Array:
    found = np.zeros((len(points), GAS_COUNT))
    for i in range(len(points)):
        x, y, z = np.minimum(np.maximum(points[i], low + step), low + step * (counts - 2))
        nodes, weights = _in_air((x, y, z), low, step, counts, airy)
        fading = np.exp(-_beyond(row(points, i), low, step, counts) / FADING)
        for corner in range(8):
            for gas in range(GAS_COUNT):
                found[i, gas] += fading * weights[corner] * ppm[nodes[corner], gas]
    return found


@kernel
def _carry(
    airy: Array,
    strides: Array,
    gaps: Array,
    flows: Array,
    diffusivities: Array,
    keeping: np.float32,
    fed: Array,
    tolerance: float,
    ppm: Array,
) -> bool:
    """One implicit upwind step, by Gauss-Seidel sweeps there and back. Gives whether they converged."""
    nodes, spreading, zero = np.flatnonzero(airy), load(diffusivities, 0), np.float32(0)
    for sweep in range(20_000):
        change = amount = 0 * spreading
        for n in nodes[::-1] if sweep % 2 else nodes[::1]:
            brought, gap, kept = load(fed, WIDTH * n) + 1e-22, zero, keeping  # never subnormal
            for axis in range(3):
                for other, face, sign in ((n - strides[axis], n - strides[axis], 1), (n + strides[axis], n, -1)):
                    width, inflow = (
                        gaps[np.uint64(face), axis],
                        max(np.float32(sign) * flows[np.uint64(face), axis], zero),
                    )
                    brought += (spreading * width + inflow) * load(ppm, WIDTH * other)
                    gap, kept = gap + width, kept + inflow
            new, old = brought / (kept + spreading * gap), load(ppm, WIDTH * n)
            change, amount = change + maximum(new - old, old - new), amount + new
            store(ppm, WIDTH * n, new)
        if not reduce_any(change > tolerance * amount + 1e-9):
            return np.isfinite(reduce_sum(amount))
    return False
