"""Sound by modal synthesis: contacts make forces, forces excite the bodies' modes, and microphones pick those up."""

from polysense.sim.sensors.audio.air import AirMicrophones
from polysense.sim.sensors.audio.contact import ContactMicrophones

__all__ = ["AirMicrophones", "ContactMicrophones"]
