"""Sound: contacts make forces, forces ring bodies, and microphones hear them."""

from polysense.sim.sensors.audio.air import AirMicrophones
from polysense.sim.sensors.audio.contact import ContactMicrophones

__all__ = ["AirMicrophones", "ContactMicrophones"]
