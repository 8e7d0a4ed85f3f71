"""Resistive gas sensors. Each answers to every gas, by a power law that stays finite in clean air:

    R / R0 = (1 + sum of sensitivity x ppm)^-exponent x exp(humidity (RH - 0.4) + temperature (T - 20))

R0 is the resistance in clean air at 20 °C and 40% humidity. Their slowness and drift are the transducer's.
"""

from dataclasses import dataclass, field

import numpy as np

from polysense.assets.gases import WATER, mixture
from polysense.assets.robot import Robot
from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Transducer
from polysense.core.streams import StreamSpec
from polysense.core.vectors import to_world
from polysense.sim.conditions import Air
from polysense.sim.physics.world import World
from polysense.sim.sensors.mounts import Mount, resolve_mounts
from polysense.sim.sensors.olfaction.atmosphere import Atmosphere
from polysense.sim.sensors.olfaction.elements import STAR_NOSE_ELEMENTS, STAR_NOSE_TRANSDUCER, GasElement
from polysense.sim.sensors.olfaction.sources import saturation
from polysense.sim.sensors.sensor import Probe, Sensor

REFERENCE = Air()
HIGHEST = 10.0  # R/R0


@dataclass(frozen=True)
class GasSensors(Sensor):
    """An array of elements, each at its own mount or all at one. The stream is each one's R/R0."""

    mounts: tuple[Mount, ...]
    elements: tuple[GasElement, ...] = STAR_NOSE_ELEMENTS
    transducer: Transducer = field(default=STAR_NOSE_TRANSDUCER, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.mounts) == 1:
            object.__setattr__(self, "mounts", tuple(self.mounts) * len(self.elements))
        if len(self.mounts) != len(self.elements):
            raise InputError(f"{len(self.elements)} gas elements need one mount or as many, not {len(self.mounts)}")

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        names = tuple(element.name for element in self.elements)
        return StreamSpec(name, (len(names),), "float32", "R/R0", rate, 0, HIGHEST, "gas", names)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        mounts, atmosphere, laws = (
            resolve_mounts(world.layout, self.mounts),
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
