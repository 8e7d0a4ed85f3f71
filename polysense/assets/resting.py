"""How an object lies on a level surface."""

from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from polysense.assets.geometry.colliders import Collider, hull_corners
from polysense.assets.primitives import sphere_points
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.transforms import CORNERS, pose, transform_points

STEADY = np.radians(5)  # a pose that a smaller tilt would topple is used only if there is no other


def resting_pose(thing: Object, at: tuple[float, float] = (0, 0), yaw: float = 0, tallest: float = np.inf) -> Array:
    """The steady pose on z = 0 that is nearest to upright and no taller than `tallest`.

    The centre of mass is above `at`.
    """
    centre = tuple(np.round(thing.inertial.centre / thing.scale, 6))
    for rotation, offset, height in _poses(thing.shape, centre):
        if height * thing.scale <= tallest:
            local = np.eye(4)
            local[:3, :3], local[:3, 3] = rotation, offset * thing.scale
            return pose((*at, 0), (0, 0, yaw)) @ local
    raise InputError(f"{thing.name} is taller than {tallest:g} m whichever way it lies")


def collider_points(piece: Collider) -> Array:
    """Points whose hull is the piece, in its shape's frame."""
    if piece.kind == "hull":
        points = piece.size
    elif piece.kind == "box":
        points = (CORNERS * 2 - 1) * piece.size
    else:
        points = sphere_points(8) * piece.size[0]
        points[:, 2] += np.sign(points[:, 2].round(9)) * piece.size[1:].sum()
    return transform_points(piece.pose, points)


@lru_cache(maxsize=512)
def _poses(shape: Shape, centre: tuple[float, ...]) -> list[tuple[Array, Array, float]]:
    """Each way that the shape can lie, best first: rotation, translation and height."""
    if [piece.kind for piece in shape.colliders] == ["sphere"]:
        radius = shape.colliders[0].size[0]
        return [(np.eye(3), np.array([0, 0, radius]) - centre, 2 * radius)]
    corners = hull_corners(np.concatenate([collider_points(each) for each in shape.colliders]), 2000) - centre
    downs = np.unique(ConvexHull(corners).equations[:, :3].round(6), axis=0)
    downs /= np.linalg.norm(downs, axis=1, keepdims=True)
    depths = (downs @ corners.T).max(1)
    # Steady means that tipping it a little, any way, raises the centre of mass.
    sideways = np.cross(downs, np.eye(3)[np.abs(downs).argmin(1)])
    sideways /= np.linalg.norm(sideways, axis=1, keepdims=True)
    rises = np.full((2, len(downs)), np.inf)
    for turn in np.arange(16) * np.pi / 8:
        way = np.cos(turn) * sideways + np.sin(turn) * np.cross(downs, sideways)
        for row, tilt in enumerate((1e-3, 2 * STEADY)):
            tipped = np.cos(tilt) * downs + np.sin(tilt) * way
            rises[row] = np.minimum(rises[row], (tipped @ corners.T).max(1) - depths)
    found, shaky = [], rises[1] <= 0  # among shaky poses the lowest is best, as a pencil lies
    for face in np.lexsort((np.where(shaky, depths, downs[:, 2]), shaky)):
        if rises[0, face] > 0 or face == depths.argmin():
            rotation = Rotation.align_vectors([0, 0, -1], downs[face])[0].as_matrix()
            offset = np.array([0, 0, depths[face]]) - rotation @ centre
            found.append((rotation, offset, float(np.ptp(corners @ downs[face]))))
    return found
