"""Motion: what a robot senses of itself."""

from polysense.sim.sensors.proprioception.currents import Currents
from polysense.sim.sensors.proprioception.force import ForceTorque
from polysense.sim.sensors.proprioception.gyroscope import MEMS_GYROSCOPE, Gyroscope
from polysense.sim.sensors.proprioception.joints import Encoders
from polysense.sim.sensors.proprioception.orientation import Orientation

__all__ = ["MEMS_GYROSCOPE", "Currents", "Encoders", "ForceTorque", "Gyroscope", "Orientation"]
