"""The interface that every renderer has, and what they share."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import NamedTuple

import numpy as np

from polysense.assets.rigid_object import Object
from polysense.core.arrays import Array
from polysense.core.errors import pick
from polysense.sim.conditions import Lighting
from polysense.sim.state import State

RENDERERS = {"raster": "RasterRenderer", "pyrender": "OpenGLRenderer"}  # each class is in the module <name>_renderer
DEFAULT_RENDERER = "raster"
NEAR = 0.005  # m to the near clipping plane
FAR = 20.0  # m to the far one
GAMMA = 2.2  # the power law that stands for sRGB's curve


class Pinhole(NamedTuple):
    """An ideal camera's intrinsics, in pixels. As in OpenCV, the first pixel's centre is at (0, 0).

    Attributes:
        width: The image's.
        height: The image's.
        focal: The focal length.
        cx: The principal point's column.
        cy: The principal point's row.
    """

    width: int
    height: int
    focal: float
    cx: float
    cy: float

    @property
    def matrix(self) -> Array:
        """The (3, 3) camera matrix K."""
        return np.array([[self.focal, 0, self.cx], [0, self.focal, self.cy], [0, 0, 1]])


class Renderer(ABC):
    """Draws a state's bodies as they are at the time of each call.

    Args:
        state: The physical state.
        show_robot: False leaves out every robot's links.

    Attributes:
        solids: What is drawn, by body index.
    """

    def __init__(self, state: State, show_robot: bool = True) -> None:
        self.state = state
        self.solids: dict[int, Object] = {
            index: body.solid
            for index, body in enumerate(state.layout.bodies)
            if body.solid and body.solid.shape.look and (show_robot or not body.is_robot)
        }

    @abstractmethod
    def render_colour(self, pose: Array, lens: Pinhole, exposure: float = 1.0) -> Array:
        """Render a colour image.

        Args:
            pose: (4, 4) the camera in the world, with OpenCV's axes: x right, y down, z forward.
            lens: Its intrinsics.
            exposure: A factor on all light.

        Returns:
            (height, width, 3) uint8 sRGB.
        """

    @abstractmethod
    def render_geometry(self, pose: Array, lens: Pinhole) -> tuple[Array, Array]:
        """Render a depth image and a segmentation mask.

        Args:
            pose: As for `render_colour`.
            lens: The camera's intrinsics.

        Returns:
            Metres along the optical axis as float32, and body index plus one as uint16. Both are (height, width), and
            0 where nothing is.
        """


def make_renderer(name: str, state: State, show_robot: bool = True) -> Renderer:
    """Make a renderer, importing only the one that is asked for.

    Args:
        name: One of `RENDERERS`.
        state: What it draws.
        show_robot: False leaves out every robot's links.
    """
    name = pick("renderer", name, RENDERERS)
    module = import_module(f"{__package__}.{name}_renderer")
    return getattr(module, RENDERERS[name])(state, show_robot)


def compute_background(lighting: Lighting, exposure: float) -> Array:
    """Compute the colour where nothing is seen, which dims with the light, as (3,) sRGB from 0 to 1.

    Args:
        lighting: The light now.
        exposure: The camera's factor on it.
    """
    default = Lighting()
    brightness = exposure * (lighting.intensity + lighting.ambient) / (default.intensity + default.ambient)
    return np.minimum(np.multiply(lighting.background, brightness ** (1 / GAMMA)), 1.0)
