"""Smell: objects emit gases, the air transports them, and chemiresistors respond to the mixture."""

from polysense.sim.sensors.olfaction.elements import GasElement
from polysense.sim.sensors.olfaction.nose import GasSensors

__all__ = ["GasElement", "GasSensors"]
