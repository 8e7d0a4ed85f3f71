"""Environmental faults. They change a state's conditions, so every sense that physics says should notice, does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from typing_extensions import override

from polysense.assets.gases import GASES
from polysense.core.errors import check_range, pick
from polysense.core.signals.faults import Fault
from polysense.sim.conditions import Coating, Conditions

# All figures are assumed.
COATS = {
    "water": Coating(friction=0.6, relief=0.8, odour=0.5, wetness=1.0, loss=0.002, cover=0.2),
    "mud": Coating(friction=0.4, relief=0.3, odour=0.15, wetness=0.7, loss=0.03, colour=(0.3, 0.22, 0.14), cover=0.85),
}


@dataclass(frozen=True)
class WorldFault(Fault, ABC):
    """The base of the faults that act on the conditions, and not on one stream's signal."""

    @abstractmethod
    def applied(self, conditions: Conditions) -> Conditions:
        """Give the conditions while this fault lasts.

        Args:
            conditions: What they would be without it.

        Raises:
            InputError: If one of the fault's settings is invalid.
        """


@dataclass(frozen=True)
class Darkness(WorldFault):
    """The lights are dimmed, or go out.

    Attributes:
        level: The share of the light that is left, from 0 to 1.
    """

    level: float = 0.0

    @override
    def applied(self, conditions: Conditions) -> Conditions:
        """Scale both the directional and the ambient light."""
        check_range("the level of light in darkness", self.level, 0, 1)
        lighting = conditions.lighting
        dimmed = replace(lighting, intensity=lighting.intensity * self.level, ambient=lighting.ambient * self.level)
        return replace(conditions, lighting=dimmed)


@dataclass(frozen=True)
class InterferingGas(WorldFault):
    """An interferent: more of one gas, everywhere.

    Attributes:
        gas: Its name, one of `GASES`.
        ppm: How much is added to the background.
    """

    gas: str = "acetone"
    ppm: float = 100.0

    @override
    def applied(self, conditions: Conditions) -> Conditions:
        """Add to the air's background."""
        check_range("the ppm of an interfering gas", self.ppm, 0, 1e6)
        gas = pick("gas", self.gas, GASES)
        background = dict(conditions.air.background)
        background[gas] = background.get(gas, 0.0) + self.ppm
        return replace(conditions, air=replace(conditions.air, background=background))


@dataclass(frozen=True)
class Coat(WorldFault):
    """Water or mud on every loose or exposed object.

    They become slippery, smoother, more damped, darker and moist, and emit less of their own odour.

    Attributes:
        substance: `"water"` or `"mud"`.
    """

    substance: str = "mud"

    @override
    def applied(self, conditions: Conditions) -> Conditions:
        """Replace the coating."""
        return replace(conditions, coating=COATS[pick("coat", self.substance, COATS)])
