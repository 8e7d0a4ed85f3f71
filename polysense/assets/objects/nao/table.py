"""The small table of Toprak et al. (2018), with its ridged stick. Sizes are read from their photograph."""

from dataclasses import replace
from functools import cache

import numpy as np

from polysense.assets.geometry.colliders import Collider
from polysense.assets.materials import MATERIALS
from polysense.assets.primitives import assemble, hull_mesh, revolve, slab
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape, Surface
from polysense.core.arrays import Array

BOARD = (0.3, 0.2, 0.02)  # m: side lengths
STICK = (0.23, 0.02, 0.016)  # m: side lengths
BOARD_MIDDLE = (0.22, 0.0, 0.035)  # m: centre in the world
STICK_MIDDLE = (0.19, 0.0, 0.053)  # m: centre in the world
STICK_TOP = STICK_MIDDLE[2] + STICK[2] / 2  # m above the desk
PINE = replace(MATERIALS["wood"], name="pine", density=520, odour={})
RIDGED = replace(PINE, name="ridged pine", ridge_height=3e-4, ridge_spacing=0.0015)
_BLACK = (0.08, 0.08, 0.09)


def _plank(extents: tuple[float, float, float], shade: Array, colour: tuple[int, ...], *trim: Surface) -> Shape:
    vertices, faces = hull_mesh(slab(extents).points)
    top = Surface(
        vertices,
        faces,
        uv=vertices[:, :2] / extents[:2] * 0.99 + 0.5,
        texture=(shade[..., None] * colour).astype(np.uint8),
    )
    return Shape([top, *trim], (vertices, faces), [Collider("box", np.divide(extents, 2))])


def _microphone(x: float, z: float) -> Surface:
    return revolve([(0.009, 0), (0.009, 0.008), (0.007, 0.01)], _BLACK, 16).at((x, 0, z)).surface()


@cache
def board() -> Object:
    """Make the pine table, with its feet and a microphone drawn on it. Its origin belongs at `BOARD_MIDDLE`."""
    across, along = np.mgrid[0:1:256j, 0:1:256j]
    shade = 0.96 + 0.03 * np.sin(90 * across + 3 * np.sin(5 * along + 9 * across))
    feet = [
        slab((BOARD[0], 0.035, 0.025), paint=(0.8, 0.66, 0.48)).at((0, y, -0.0225)).surface() for y in (-0.082, 0.082)
    ]
    return Object("board", _plank(BOARD, shade, (228, 200, 168), *feet, _microphone(0.135, 0.01)), PINE)


@cache
def stick() -> Object:
    """Make the ridged stick that objects are rubbed on. Its origin belongs at `STICK_MIDDLE`."""
    ridges = np.cos(2 * np.pi * np.linspace(0, STICK[0] / RIDGED.ridge_spacing, 1024))
    return Object(
        "stick",
        _plank(STICK, np.tile(0.88 + 0.1 * ridges, (16, 1)), (222, 170, 115), _microphone(-0.105, 0.008)),
        RIDGED,
    )


@cache
def desk() -> Object:
    """Make the desk under it all, grey as theirs is. It collides as an infinite plane at z = 0."""
    top = slab((1.6, 1.6, 0.03), paint=(0.72, 0.72, 0.74)).at((0, 0, -0.015))
    return Object("desk", assemble([top], [Collider("plane")]), PINE)
