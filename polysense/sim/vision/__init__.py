"""Vision: poses in, pixels out, whatever the engine."""

from polysense.sim.vision.camera import Camera
from polysense.sim.vision.renderer import RENDERERS

__all__ = ["RENDERERS", "Camera"]
