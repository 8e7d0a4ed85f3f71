"""Sensing materials, and the six of Liu et al. (2022), each named for the gas that it is most sensitive to."""

from collections.abc import Mapping
from dataclasses import dataclass

from polysense.assets.gases import mixture
from polysense.assets.objects.star_nose.odours import FITTED
from polysense.core.errors import check_positive
from polysense.core.signals.transducer import Transducer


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


STAR_NOSE_ELEMENTS = tuple(GasElement(name, **figures) for name, figures in FITTED["elements"].items())
# The paper's sensors settle and recover in about 10 s, which is three time constants. The rest is assumed.
STAR_NOSE_TRANSDUCER = Transducer(
    fall_time=3.0, rise_time=3.3, noise=0.002, gain_spread=0.01, drift=0.01, drift_time=300
)
