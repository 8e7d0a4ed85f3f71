"""Smell: objects give off gases, the air carries them, and sensors answer to the mixture."""

from polysense.sim.smell.elements import GasElement
from polysense.sim.smell.nose import GasSensors

__all__ = ["GasElement", "GasSensors"]
