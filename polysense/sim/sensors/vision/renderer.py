"""What a renderer is asked for."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import pick
from polysense.sim.conditions import Lighting
from polysense.sim.state import State

RENDERERS = {"raster": "RasterRenderer", "pyrender": "OpenGLRenderer"}
NEAR, FAR = 0.005, 20.0  # m
GAMMA = 2.2


class Pinhole(NamedTuple):
    """An ideal camera, in pixels. As in OpenCV, the first pixel's centre is at (0, 0)."""

    width: int
    height: int
    focal: float
    cx: float
    cy: float

    @property
    def matrix(self) -> Array:
        return np.array([[self.focal, 0, self.cx], [0, self.focal, self.cy], [0, 0, 1]])


class Renderer(ABC):
    """Draws a world's bodies, as they are at the time, from a camera `pose` with OpenCV's axes."""

    def __init__(self, world: State, show_robot: bool = True) -> None:
        self.world = world
        self.bodies = [i for i, body in enumerate(world.layout.bodies) if show_robot or not body.is_robot]

    @abstractmethod
    def colour(self, pose: Array, lens: Pinhole, exposure: float = 1.0) -> Array:
        """sRGB, (height, width, 3) uint8."""

    @abstractmethod
    def geometry(self, pose: Array, lens: Pinhole) -> tuple[Array, Array]:
        """Depth along the axis (float32, m) and body number plus one (uint16); both 0 where nothing is."""


def make_renderer(name: str, world: State, show_robot: bool = True) -> Renderer:
    name = pick("renderer", name, RENDERERS)
    return getattr(import_module(f"polysense.sim.sensors.vision.{name}_renderer"), RENDERERS[name])(world, show_robot)


def backdrop(lighting: Lighting, exposure: float) -> Array:
    """sRGB from 0 to 1 where nothing is seen. It dims with the light."""
    usual = Lighting()
    level = exposure * (lighting.intensity + lighting.ambient) / (usual.intensity + usual.ambient)
    return np.minimum(np.multiply(lighting.background, level ** (1 / GAMMA)), 1.0)
