"""A table top, at z = 0."""

from dataclasses import replace
from functools import cache

import numpy as np

from polysense.assets.geometry.colliders import Collider
from polysense.assets.materials import MATERIALS
from polysense.assets.primitives import hull_mesh, slab
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape, Surface

THICKNESS = 0.03  # m


@cache
def table(width: float = 1.2) -> Object:
    """Make a square wooden table top at z = 0. It collides as an infinite plane, so nothing falls off it.

    Args:
        width: The side that is drawn, in metres.
    """
    vertices, faces = hull_mesh(slab((width, width, THICKNESS)).at((0, 0, -THICKNESS / 2)).points)
    across, along = np.mgrid[0:1:512j, 0:1:512j]
    plank = np.floor(across * 7.999)
    grain = np.sin(420 * across + 5 * np.sin(7 * along + 2.3 * plank) + 3 * np.sin(61 * across))
    seams = across * 8 % 1 < 0.016
    shade = 0.95 + 0.025 * grain + 0.035 * np.sin(5.1 * plank) - 0.15 * seams
    texture = (shade[..., None] * [205, 176, 138]).astype(np.uint8)
    look = Surface(vertices, faces, uv=vertices[:, :2] / width + 0.5, texture=texture)
    return Object("table", Shape([look], colliders=[Collider("plane")]), replace(MATERIALS["wood"], odour={}))
