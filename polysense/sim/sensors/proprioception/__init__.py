"""Proprioception: what a robot senses of its own motion and effort."""

from polysense.sim.sensors.proprioception.currents import Currents
from polysense.sim.sensors.proprioception.encoders import Encoders
from polysense.sim.sensors.proprioception.force_torque import ForceTorque
from polysense.sim.sensors.proprioception.gyroscope import MEMS_GYROSCOPE, Gyroscope
from polysense.sim.sensors.proprioception.orientation import Orientation

__all__ = ["MEMS_GYROSCOPE", "Currents", "Encoders", "ForceTorque", "Gyroscope", "Orientation"]
