"""The gas in a state, carried by whichever transport model suits its air and its obstacles."""

from polysense.assets.gases import mixture
from polysense.core.arrays import Array
from polysense.sim.conditions import Air, Conditions
from polysense.sim.sensors.olfaction.domain import Domain
from polysense.sim.sensors.olfaction.obstructed_diffusion import ObstructedDiffusion
from polysense.sim.sensors.olfaction.open_diffusion import OpenDiffusion
from polysense.sim.sensors.olfaction.plume import Plume
from polysense.sim.sensors.olfaction.seepage import Seepage
from polysense.sim.sensors.olfaction.sources import find_sources
from polysense.sim.state import State

Transport = OpenDiffusion | ObstructedDiffusion | Plume | Seepage


class Atmosphere:
    """The gas in a state, for one episode. It follows changes in the state's conditions.

    Args:
        state: The bodies that emit gas or block it, and the air.

    Attributes:
        transport: The model in use, from the first reading on.
    """

    transport: Transport

    def __init__(self, state: State) -> None:
        self._state = state
        self._domain = Domain(state)
        self._conditions: Conditions | None = None

    def concentrations(self, points: Array) -> Array:
        """Compute the ppm of each gas now, (points, gases), background included. Water is what exceeds the air's own.

        Args:
            points: (points, 3) in the world, in metres.
        """
        if self._state.conditions is not self._conditions:
            self._follow_conditions()
        return self.transport.concentrations(self._sources, self._domain.convert_points(points)) + self._background

    def _follow_conditions(self) -> None:
        air = self._state.conditions.air
        if self._conditions is None or _describe_motion(self._conditions.air) != _describe_motion(air):
            self.transport = self._choose_transport(air)
        self._sources = find_sources(self._state)
        self._background = mixture(air.background)
        self._conditions = self._state.conditions

    def _choose_transport(self, air: Air) -> Transport:
        if air.draught:
            return Seepage(self._domain)
        if any(air.wind):
            return Plume(self._domain)
        if self._domain.obstacles:
            return ObstructedDiffusion(self._domain)
        return OpenDiffusion(self._domain)


def _describe_motion(air: Air) -> tuple[object, ...]:
    """All of the air that a transport model depends on."""
    return air.wind, air.turbulence, air.gust_time, air.temperature, air.draught
