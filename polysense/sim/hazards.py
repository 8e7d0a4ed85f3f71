"""Faults in the world. They change its conditions, so every sense that physics says should notice, does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from polysense.assets.gases import GASES
from polysense.core.errors import check_range, pick
from polysense.core.signals.faults import Fault
from polysense.sim.conditions import Coating, Conditions

# All assumed.
COATS = {
    "water": Coating(friction=0.6, relief=0.8, odour=0.5, wetness=1.0, loss=0.002, cover=0.2),
    "mud": Coating(friction=0.4, relief=0.3, odour=0.15, wetness=0.7, loss=0.03, colour=(0.3, 0.22, 0.14), cover=0.85),
}


@dataclass(frozen=True)
class WorldFault(Fault, ABC):
    @abstractmethod
    def applied(self, conditions: Conditions) -> Conditions:
        """The conditions while this fault lasts."""


@dataclass(frozen=True)
class Darkness(WorldFault):
    """Only the share `level` of the light is left."""

    level: float = 0.0

    def applied(self, conditions: Conditions) -> Conditions:
        check_range("the level of light in darkness", self.level, 0, 1)
        light = conditions.lighting
        dimmed = replace(light, intensity=light.intensity * self.level, ambient=light.ambient * self.level)
        return replace(conditions, lighting=dimmed)


@dataclass(frozen=True)
class InterferingGas(WorldFault):
    """`ppm` more of a gas, everywhere."""

    gas: str = "acetone"
    ppm: float = 100.0

    def applied(self, conditions: Conditions) -> Conditions:
        check_range("the ppm of an interfering gas", self.ppm, 0, 1e6)
        gas, air = pick("gas", self.gas, GASES), conditions.air
        background = {**air.background, gas: air.background.get(gas, 0.0) + self.ppm}
        return replace(conditions, air=replace(air, background=background))


@dataclass(frozen=True)
class Coat(WorldFault):
    """Water or mud on every loose object: slippery, smoother, duller to the ear, darker, and damp to the nose,
    with less of the object's own odour."""

    substance: str = "mud"

    def applied(self, conditions: Conditions) -> Conditions:
        return replace(conditions, coating=COATS[pick("coat", self.substance, COATS)])
