"""The gas in a world."""

from polysense.assets.gases import mixture
from polysense.core.arrays import Array
from polysense.sim.conditions import Air, Conditions
from polysense.sim.physics.world import World
from polysense.sim.sensors.olfaction.obstacles import obstacle_bodies
from polysense.sim.sensors.olfaction.plume import Plume
from polysense.sim.sensors.olfaction.seepage import Seepage
from polysense.sim.sensors.olfaction.sources import gas_sources
from polysense.sim.sensors.olfaction.still_air import StillAir
from polysense.sim.sensors.olfaction.voids import Voids


class Atmosphere:
    """The gas in a world, carried by whichever model suits its air and obstacles."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._conditions: Conditions | None = None

    def concentrations(self, points: Array) -> Array:
        """ppm of each gas at world points (n, 3), background included. Water is what exceeds the air's."""
        world, old = self._world, self._conditions
        if world.conditions is not old:
            air, self._conditions = world.conditions.air, world.conditions
            if old is None or _motion(old.air) != _motion(air):
                still = Voids if obstacle_bodies(world) else StillAir
                self.field = (Seepage if air.draught else Plume if any(air.wind) else still)(world)
            self.sources, self._background = gas_sources(world), mixture(air.background)
        return self.field.concentrations(self.sources, points) + self._background


def _motion(air: Air) -> tuple[object, ...]:
    return air.wind, air.turbulence, air.gust_time, air.temperature, air.draught
