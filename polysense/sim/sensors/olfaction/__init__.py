"""Smell: objects give off gases, the air carries them, and sensors answer to the mixture."""

from polysense.sim.sensors.olfaction.elements import GasElement
from polysense.sim.sensors.olfaction.nose import GasSensors

__all__ = ["GasElement", "GasSensors"]
