"""Sound: contacts make forces, forces ring bodies, and microphones hear them."""

from polysense.sim.sound.air import AirMicrophones
from polysense.sim.sound.contact import ContactMicrophones

__all__ = ["AirMicrophones", "ContactMicrophones"]
