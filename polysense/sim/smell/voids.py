"""Steady diffusion through still air among obstacles, by finite volumes.

At the lattice's edge the field falls as 1 / r, as it would in open air. A sealed space has no steady state,
so it holds what its sources gave off in `SEALED_FOR` seconds. A source is solved again once it has moved.
"""

import numpy as np

from polysense.arrays import Array, kernel
from polysense.geometry import moved
from polysense.sim.smell.obstacles import AirLattice, Walls, cell_of, corner_of, in_sight
from polysense.sim.smell.sources import diffusivities
from polysense.sim.vectors import row
from polysense.sim.world import World

SEALED_FOR = 86_400.0  # s: about what the open air needs to reach its own steady state
TYPICAL_DIFFUSIVITY = 1.5e-5  # m²/s, for that purpose alone


class Voids:
    def __init__(self, world: World) -> None:
        self._world, self._diffusivities = world, diffusivities(world.conditions.air)
        self.lattice = air = AirLattice(world)
        self._middle = air.points.mean(0) * (1, 1, not air.ground)
        self.leaks = air.sealed * air.step**2 / (TYPICAL_DIFFUSIVITY * SEALED_FOR)
        for nodes, outwards in air.faces:
            away = air.points[nodes] - self._middle
            self.leaks[nodes] += air.step * (away @ outwards) / (away**2).sum(1)
        self._solve = air.solver(self.leaks)
        self._solved: dict[int, tuple[Array, Array]] = {}

    def field(self, source: Array) -> Array:
        """Concentration x diffusivity at each node, for a unit rate from `source`."""
        body, air = int(source["body"]), self.lattice
        patches = moved(self._world.poses[body], source["patches"])
        if body not in self._solved or np.abs(patches - self._solved[body][0]).max() > air.step / 2:
            nodes, weights = self._around(patches)
            load = np.bincount(nodes.ravel(), weights.ravel(), len(air.points)) / max(weights.sum(), 1e-9)
            self._solved[body] = patches, np.maximum(self._solve(load / air.step), 0.0)
        return self._solved[body][1]

    def concentrations(self, sources: Array, points: Array) -> Array:
        """ppm of each gas at each point, above the background."""
        air = self.lattice
        within = np.clip(points, air.low - air.step, air.points[-1])
        reach = np.linalg.norm([within - self._middle, points - self._middle], axis=2) + 1e-9
        nodes, weights = self._around(within)
        found = np.zeros((len(points), len(self._diffusivities)))
        for source in sources:
            nearness = (self.field(source)[nodes] * weights).sum(1) * reach[0] / reach[1]
            found += np.outer(nearness, source["rates"] / self._diffusivities)
        return found

    def _around(self, points: Array) -> tuple[Array, Array]:
        air = self.lattice
        return _visible_corners(air.walls, points, air.points, air.step, air.counts)


@kernel
def _visible_corners(walls: Walls, points: Array, nodes: Array, step: float, counts: Array) -> tuple[Array, Array]:
    """For each point, the nodes of its cell, and weights that leave out any behind a wall."""
    found, weights = np.zeros((len(points), 8), np.int64), np.zeros((len(points), 8))
    for i in range(len(points)):
        first, shares = cell_of(row(points, i), nodes[0], step, counts)
        for corner in range(8):
            node, weight = corner_of(first, shares, corner, counts)
            found[i, corner] = node
            seen = in_sight(walls, row(nodes, node), row(nodes, node), False)
            weights[i, corner] = (weight + 1e-6) * (seen and in_sight(walls, row(points, i), row(nodes, node), True))
        weights[i] /= max(weights[i].sum(), 1e-12)
    return found, weights
