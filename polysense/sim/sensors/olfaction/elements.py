"""A gas-sensing material."""

from collections.abc import Mapping
from dataclasses import dataclass

from polysense.assets.gases import mixture
from polysense.core.errors import check_positive


@dataclass(frozen=True)
class GasElement:
    """One chemiresistor of an electronic nose. `GasSensors` gives the law that its figures enter.

    Attributes:
        name: Its channel's name.
        sensitivity: For each gas by name, in 1/ppm.
        exponent: Of the power law that resistance follows at high concentrations.
        humidity: The change in log resistance from dry air to saturated.
        temperature: The change in log resistance for each °C.

    Raises:
        InputError: If a gas is unknown, a sensitivity is negative, or the exponent is not positive.
    """

    name: str
    sensitivity: Mapping[str, float]
    exponent: float = 0.5
    humidity: float = -0.18
    temperature: float = -0.013

    def __post_init__(self) -> None:
        mixture(self.sensitivity)
        check_positive("a gas element's exponent", self.exponent)
