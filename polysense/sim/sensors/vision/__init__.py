"""Vision: poses in, pixels out, whatever the physics engine."""

from polysense.sim.sensors.vision.camera import PIXEL_NOISE, Camera
from polysense.sim.sensors.vision.renderer import RENDERERS

__all__ = ["PIXEL_NOISE", "RENDERERS", "Camera"]
