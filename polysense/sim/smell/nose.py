"""Resistive gas sensors. Each answers to every gas, by a power law that stays finite in clean air:

    R / R0 = (1 + sum of sensitivity x ppm)^-exponent x exp(humidity (RH - 0.4) + temperature (T - 20))

R0 is the resistance in clean air at 20 °C and 40% humidity. Their slowness and drift are the transducer's.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from polysense.arrays import Array, kernel
from polysense.assets.gases import WATER, mixture
from polysense.assets.robot import Robot
from polysense.errors import InputError, check_positive
from polysense.sim.conditions import Air, Conditions
from polysense.sim.mounts import Mount, mounted
from polysense.sim.sensor import Probe, Sensor
from polysense.sim.smell.obstacles import obstacle_bodies
from polysense.sim.smell.plume import Plume
from polysense.sim.smell.sources import gas_sources, saturation
from polysense.sim.smell.still_air import StillAir
from polysense.sim.smell.voids import Voids
from polysense.sim.vectors import to_world
from polysense.sim.world import World
from polysense.streams import StreamSpec

REFERENCE = Air()
HIGHEST = 10.0  # R/R0


@dataclass(frozen=True)
class GasElement:
    """One sensing material."""

    name: str
    sensitivity: Mapping[str, float]  # for each ppm of each gas
    exponent: float = 0.5
    humidity: float = -0.18  # change in log resistance from dry air to saturated
    temperature: float = -0.013  # and for each °C

    def __post_init__(self) -> None:
        mixture(self.sensitivity)
        check_positive("a gas element's exponent", self.exponent)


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
                self.field = (Plume if any(air.wind) else Voids if obstacle_bodies(world) else StillAir)(
                    world
                )
            self.sources, self._background = gas_sources(world), mixture(air.background)
        return self.field.concentrations(self.sources, points) + self._background


def _motion(air: Air) -> tuple[object, ...]:
    return air.wind, air.turbulence, air.gust_time, air.temperature


@dataclass(frozen=True)
class GasSensors(Sensor):
    """One element at each mount. The stream is each one's R/R0, which falls as gas arrives."""

    mounts: tuple[Mount, ...]
    elements: tuple[GasElement, ...]

    def __post_init__(self) -> None:
        if len(self.mounts) != len(self.elements):
            raise InputError(f"{len(self.elements)} gas elements need as many mounts, not {len(self.mounts)}")

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        names = tuple(element.name for element in self.elements)
        return StreamSpec(name, (len(names),), "float32", "R/R0", rate, 0, HIGHEST, "gas", names)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        mounts, atmosphere, laws = (
            mounted(world.scene, self.mounts),
            Atmosphere(world),
            response_laws(self.elements),
        )

        def probe() -> Array:
            air = world.conditions.air
            ppm = atmosphere.concentrations(_places(mounts, world.poses))
            return respond(laws, ppm, float(air.humidity), float(air.temperature), saturation(air))

        return probe


def response_laws(elements: tuple[GasElement, ...]) -> Array:
    """A row for each element: its exponent, its humidity and temperature effects, then its sensitivities."""
    return np.array([[e.exponent, e.humidity, e.temperature, *mixture(e.sensitivity)] for e in elements])


_HUMIDITY, _CELSIUS = REFERENCE.humidity, REFERENCE.temperature


@kernel
def respond(laws: Array, ppm: Array, humidity: float, celsius: float, saturated: float) -> Array:
    """Steady R/R0 of each element, in the gases `ppm` (elements, gases) that reach it."""
    ratios = np.empty(len(laws))
    for i in range(len(laws)):
        damp = min(humidity + ppm[i, WATER] / saturated, 1.0) - _HUMIDITY
        weather = np.exp(laws[i, 1] * damp + laws[i, 2] * (celsius - _CELSIUS))
        ratios[i] = (1 + (laws[i, 3:] * ppm[i]).sum()) ** -laws[i, 0] * weather
    return ratios


@kernel
def _places(mounts: Array, poses: Array) -> Array:
    points = np.empty((len(mounts), 3))
    for i in range(len(mounts)):
        points[i, 0], points[i, 1], points[i, 2] = to_world(poses[mounts[i].body], mounts[i].position)
    return points
