"""Motion: what a robot senses of itself."""

from polysense.sim.motion.currents import Currents
from polysense.sim.motion.force import ForceTorque
from polysense.sim.motion.gyroscope import MEMS_GYROSCOPE, Gyroscope
from polysense.sim.motion.joints import Encoders
from polysense.sim.motion.orientation import Orientation

__all__ = ["MEMS_GYROSCOPE", "Currents", "Encoders", "ForceTorque", "Gyroscope", "Orientation"]
