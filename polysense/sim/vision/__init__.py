"""Vision: poses in, pixels out, whatever the engine."""

from polysense.sim.vision.camera import PIXEL_NOISE, Camera
from polysense.sim.vision.renderer import RENDERERS

__all__ = ["PIXEL_NOISE", "RENDERERS", "Camera"]
