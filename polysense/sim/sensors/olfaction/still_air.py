"""Diffusion through open, still air, at steady state: c = Q / (4 pi D r) from each patch of a source.

The ground reflects. The field follows a moving source at once, where real air would take r² / D (minutes)
to catch up, and loose objects and the robot do not block it.
"""

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.vectors import row, to_world
from polysense.sim.physics.world import World
from polysense.sim.sensors.olfaction.sources import diffusivities


class StillAir:
    def __init__(self, world: World) -> None:
        self._world, self._diffusivities = world, diffusivities(world.conditions.air)
        self._ground = bool(world.scene.grounds)

    def concentrations(self, sources: Array, points: Array) -> Array:
        """ppm of each gas at each point, above the background."""
        return _diffuse(sources, self._world.poses, points, self._diffusivities, self._ground)


@kernel
def _diffuse(sources: Array, poses: Array, points: Array, diffusivities: Array, ground: bool) -> Array:
    found = np.zeros((len(points), len(diffusivities)))
    for source in sources:
        count = len(source.patches)
        blur = source.radius**2 / count  # a patch is not a point: on it, the field is a disc's
        for i in range(len(points)):
            nearness = 0.0
            for patch in range(count):
                x, y, z = to_world(poses[source.body], row(source.patches, patch))
                level = (x - points[i, 0]) ** 2 + (y - points[i, 1]) ** 2
                nearness += 1 / np.sqrt(max(level + (z - points[i, 2]) ** 2, blur))
                if ground:
                    nearness += 1 / np.sqrt(max(level + (z + points[i, 2]) ** 2, blur))
            for gas in range(len(diffusivities)):
                found[i, gas] += source.rates[gas] * nearness / (4 * np.pi * diffusivities[gas] * count)
    return found
