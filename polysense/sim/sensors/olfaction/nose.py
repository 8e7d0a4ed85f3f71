"""An electronic nose: an array of resistive gas sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from typing_extensions import override

from polysense.assets.gases import GASES, WATER, mixture
from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Transducer
from polysense.core.streams import StreamSpec
from polysense.core.vectors import to_world
from polysense.sim.layout import Articulation
from polysense.sim.sensors.mounts import Mount, check_body_names, resolve_mounts
from polysense.sim.sensors.olfaction.atmosphere import Atmosphere
from polysense.sim.sensors.olfaction.elements import GasElement
from polysense.sim.sensors.olfaction.sources import saturation
from polysense.sim.sensors.olfaction.star_nose.elements import STAR_NOSE_ELEMENTS, STAR_NOSE_TRANSDUCER
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.state import State

REFERENCE_HUMIDITY = 0.4  # relative, at which R0 is defined; the default air's
REFERENCE_TEMPERATURE = 20.0  # °C; likewise
MAX_RATIO = 10.0  # the highest R/R0 that is reported
# A `GasElement` as kernels read it.
RESPONSE_LAW = np.dtype(
    [("exponent", "f8"), ("humidity", "f8"), ("temperature", "f8"), ("sensitivity", "f8", len(GASES))]
)


@dataclass(frozen=True)
class GasSensors(Sensor):
    """Chemiresistors, with one channel for each element: its resistance ratio R/R0.

    Each responds to every gas, by a power law that stays finite in clean air:

        R / R0 = (1 + sum of sensitivity x ppm)^-exponent x exp(humidity (RH - 0.4) + temperature (T - 20))

    R0 is the resistance in clean air at 20 °C and 40% relative humidity.

    Attributes:
        mounts: One for each element, or one for them all, on any body.
        elements: The sensing materials. By default the six of Liu et al. (2022).
        transducer: Their lag, noise and drift. By default those of the same six.

    Raises:
        InputError: If there is neither one mount nor one for each element.
    """

    mounts: Sequence[Mount]
    elements: Sequence[GasElement] = STAR_NOSE_ELEMENTS
    transducer: Transducer = field(default=STAR_NOSE_TRANSDUCER, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.mounts) == 1:
            object.__setattr__(self, "mounts", tuple(self.mounts) * len(self.elements))
        if len(self.mounts) != len(self.elements):
            raise InputError(f"{len(self.elements)} gas elements need one mount or as many, not {len(self.mounts)}")

    @override
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe a gas stream whose channels are named after the elements."""
        check_body_names(robot, (mount.on for mount in self.mounts))
        channels = tuple(element.name for element in self.elements)
        return StreamSpec(name, (len(channels),), "float32", "R/R0", rate, 0, MAX_RATIO, "gas", channels)

    @override
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Make a probe that gives each element's steady R/R0 in the gas that is around it now."""
        mounts = resolve_mounts(world.layout, self.mounts)
        atmosphere = Atmosphere(world)
        laws = response_laws(self.elements)

        def probe() -> Array:
            air = world.conditions.air
            ppm = atmosphere.concentrations(_locate_mounts(mounts, world.poses))
            return respond(laws, ppm, float(air.humidity), float(air.temperature), saturation(air))

        return probe


def response_laws(elements: Sequence[GasElement]) -> Array:
    """Make a `RESPONSE_LAW` record for each element.

    Args:
        elements: The sensing materials.
    """
    laws = [(each.exponent, each.humidity, each.temperature, mixture(each.sensitivity)) for each in elements]
    return np.array(laws, RESPONSE_LAW)


@kernel
def respond(laws: Array, ppm: Array, humidity: float, celsius: float, saturation_ppm: float) -> Array:
    """Compute each element's steady R/R0.

    Args:
        laws: (elements,) `RESPONSE_LAW` records.
        ppm: (elements, gases): what reaches each. Water is what exceeds the air's own.
        humidity: The air's relative humidity, from 0 to 1.
        celsius: Its temperature.
        saturation_ppm: The water vapour that would saturate it.

    Returns:
        (elements,) ratios.
    """
    ratios = np.empty(len(laws))
    for index, law in enumerate(laws):
        local_humidity = min(humidity + ppm[index, WATER] / saturation_ppm, 1.0)
        humidity_effect = law.humidity * (local_humidity - REFERENCE_HUMIDITY)
        temperature_effect = law.temperature * (celsius - REFERENCE_TEMPERATURE)
        exposure = (law.sensitivity * ppm[index]).sum()
        ratios[index] = (1 + exposure) ** -law.exponent * np.exp(humidity_effect + temperature_effect)
    return ratios


@kernel
def _locate_mounts(mounts: Array, poses: Array) -> Array:
    points = np.empty((len(mounts), 3))
    for index, mount in enumerate(mounts):
        points[index, 0], points[index, 1], points[index, 2] = to_world(poses[mount.body], mount.position)
    return points
