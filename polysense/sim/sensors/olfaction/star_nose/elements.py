"""The six gas-sensing elements of Liu et al. (2022), each named for the gas that it is most sensitive to."""

from polysense.assets.objects.star_nose.odours import FITTED
from polysense.core.signals.transducer import Transducer
from polysense.sim.sensors.olfaction.elements import GasElement

STAR_NOSE_ELEMENTS = tuple(GasElement(name, **figures) for name, figures in FITTED["elements"].items())
# The paper's sensors settle and recover in about 10 s, which is three time constants. The rest is assumed.
STAR_NOSE_TRANSDUCER = Transducer(
    fall_time=3.0, rise_time=3.3, noise=0.002, gain_spread=0.01, drift=0.01, drift_time=300
)
