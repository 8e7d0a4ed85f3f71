"""The six gas sensors of Liu et al. (2022)."""

from polysense.signals.transducer import Transducer
from polysense.sim.smell.nose import GasElement

STAR_NOSE_TRANSDUCER = Transducer(
    fall_time=3.0, rise_time=3.5, noise=0.002, gain_spread=0.01, drift=0.01, drift_time=300
)
STAR_NOSE_ELEMENTS = tuple(
    GasElement(g, {g: 0.3, "methanol": 0.05})
    for g in ("ethanol", "acetone", "ammonia", "carbon_monoxide", "hydrogen_sulphide", "methane")
)
