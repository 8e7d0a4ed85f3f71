"""Steady diffusion through still air among obstacles, by finite volumes.

At the lattice's edge the field falls as 1 / r, as it would in open air. A sealed space has no steady state,
so it holds what its sources gave off in `SEALED_FOR` seconds. A source is solved again once it has moved.
"""

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.transforms import transform_points
from polysense.core.vectors import add_scaled, row
from polysense.sim.physics.world import World
from polysense.sim.sensors.olfaction.lattice import AirLattice, cell_of, corner_of
from polysense.sim.sensors.olfaction.obstacles import Walls, in_sight
from polysense.sim.sensors.olfaction.sources import diffusivities

SEALED_FOR = 86_400.0  # s: about what the open air needs to reach its own steady state
TYPICAL_DIFFUSIVITY = 1.5e-5  # m²/s, for that purpose alone


class Voids:
    def __init__(self, world: World) -> None:
        self._world, self._diffusivities = world, diffusivities(world.conditions.air)
        self.lattice = air = AirLattice(world)
        self._top = air.low + air.step * (air.counts - 1)
        self._middle = (air.low + self._top) / 2 * (1, 1, not air.ground)
        outside = np.concatenate([air.regions[nodes].ravel() for *_, nodes in air.faces])
        leaks = ~np.isin(air.regions, outside) * air.step**2 / (TYPICAL_DIFFUSIVITY * SEALED_FOR)
        away = np.array([air.along(way) - way @ self._middle for way in np.eye(3)])
        for axis, sign, nodes in air.faces:
            leaks[nodes] += air.step * sign * away[axis][nodes] / sum(each[nodes] ** 2 for each in away)
        self._solve = air.solver(leaks, 1e-6)
        self._solved: dict[int, tuple[Array, Array]] = {}

    def field(self, source: Array) -> Array:
        """Concentration x diffusivity at each node, for a unit rate from `source`."""
        body, air = int(source["body"]), self.lattice
        patches = transform_points(self._world.poses[body], source["patches"])
        if body not in self._solved or np.abs(patches - self._solved[body][0]).max() > air.step / 2:
            nodes, weights = self._around(patches)
            load = np.bincount(nodes.ravel(), weights.ravel(), air.regions.size) / max(weights.sum(), 1e-9)
            found = self._solve(load.reshape(air.counts) / air.step)
            reached = np.isin(air.regions, air.regions.flat[nodes[weights > 0]])  # elsewhere it is only rounding
            self._solved[body] = patches, (found.clip(0) * reached).ravel()
        return self._solved[body][1]

    def concentrations(self, sources: Array, points: Array) -> Array:
        """ppm of each gas at each point, above the background."""
        air = self.lattice
        within = np.clip(points, air.low - air.step, self._top)
        reach = np.linalg.norm([within - self._middle, points - self._middle], axis=2) + 1e-9
        nodes, weights = self._around(within)
        found = np.zeros((len(points), len(self._diffusivities)))
        for source in sources:
            nearness = (self.field(source)[nodes] * weights).sum(1) * reach[0] / reach[1]
            found += np.outer(nearness, source["rates"] / self._diffusivities)
        return found

    def _around(self, points: Array) -> tuple[Array, Array]:
        air = self.lattice
        return _visible_corners(air.walls, points, air.low, air.step, air.counts)


@kernel
def _visible_corners(walls: Walls, points: Array, low: Array, step: float, counts: Array) -> tuple[Array, Array]:
    """For each point, the nodes of its cell, and weights that leave out any behind a wall."""
    found, weights = np.zeros((len(points), 8), np.int64), np.zeros((len(points), 8))
    for i in range(len(points)):
        first, shares = cell_of(row(points, i), low, step, counts)
        for corner in range(8):
            node, weight = corner_of(first, shares, corner, counts)
            found[i, corner] = node
            place = add_scaled(
                low, (node // counts[2] // counts[1], node // counts[2] % counts[1], node % counts[2]), step
            )
            seen = in_sight(walls, place, place, False)
            weights[i, corner] = (weight + 1e-6) * (seen and in_sight(walls, row(points, i), place, True))
        weights[i] /= max(weights[i].sum(), 1e-12)
    return found, weights
