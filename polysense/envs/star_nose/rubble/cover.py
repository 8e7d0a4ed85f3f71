"""What lies over what, seen from straight above."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

from polysense.assets.resting import collider_points
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape
from polysense.core.arrays import Array, kernel
from polysense.core.transforms import transform_points
from polysense.core.vectors import dot, rotate_inverse, to_local
from polysense.sim.physics.world import World

PITCH = 0.008  # m between the points of an outline
ON = 0.03  # share of an outline that a piece must cover to count as lying on it


@lru_cache(maxsize=256)
def _faces(shape: Shape) -> list[Array]:
    """For each convex piece, rows of a face's normal and offset."""
    return [np.unique(ConvexHull(collider_points(each)).equations.round(7), axis=0) for each in shape.colliders]


class Solids:
    """Objects as vertical lines meet them."""

    def __init__(self, things: Sequence[Object]) -> None:
        pieces = [(i, faces * (1, 1, 1, each.scale)) for i, each in enumerate(things) for faces in _faces(each.shape)]
        self._faces = np.concatenate([np.zeros((0, 4)), *(faces for _, faces in pieces)])
        self._starts = np.cumsum([0, *(len(faces) for _, faces in pieces)])
        self._owners = np.array([i for i, _ in pieces], int)
        self._radii = np.array([np.linalg.norm(np.abs(each.shape.bounds).max(0)) * each.scale for each in things])

    def spans(self, poses: Array, spots: Array) -> Array:
        """(2, objects, spots): the height of each one's underside and top above each (x, y). Where it misses,
        they are infinity and minus infinity."""
        return _spans(self._faces, self._starts, self._owners, self._radii, poses, spots)


def outline(thing: Object, pose: Array, pitch: float = PITCH) -> tuple[Array, Array]:
    """A grid of points over an object's top, (n, 3), and the height of its underside at each."""
    corners = transform_points(pose, thing.corners)
    (left, near, _), (right, far, _) = corners.min(0) + pitch / 2, corners.max(0)
    spots = np.ascontiguousarray(np.mgrid[left:right:pitch, near:far:pitch].reshape(2, -1).T)
    below, above = Solids([thing]).spans(pose[None], spots)[:, 0]
    hit = np.isfinite(above)
    return np.column_stack([spots, above])[hit], below[hit]


def covering(solids: Solids, poses: Array, top: Array) -> Array:
    """(objects, points): whether each lies above each point of an outline."""
    return solids.spans(poses, top)[1] > top[:, 2]


class Burial:
    """Called, it gives the share of a body's outline, as that lay at first, which loose pieces now cover."""

    def __init__(self, world: World, body: int) -> None:
        scene, self._poses = world.scene, world.poses
        self._loose = np.array([each for each in scene.free if each != body], int)
        self._top = outline(scene.placement(body).object, world.poses[body])[0]
        self._solids = Solids([scene.placement(each).object for each in self._loose])

    def _over(self) -> Array:
        return covering(self._solids, self._poses[self._loose], self._top)

    def __call__(self) -> float:
        return float(self._over().any(0).mean())

    def lying(self) -> Array:
        """The bodies that lie on it."""
        return self._loose[self._over().mean(1) > ON]


@kernel
def _spans(faces: Array, starts: Array, owners: Array, radii: Array, poses: Array, spots: Array) -> Array:
    found = np.full((2, len(poses), len(spots)), np.inf)
    found[1] = -np.inf
    for piece, owner in enumerate(owners):
        pose = poses[owner]
        up = rotate_inverse(pose, (0.0, 0.0, 1.0))
        for i in range(len(spots)):
            if (spots[i, 0] - pose[0, 3]) ** 2 + (spots[i, 1] - pose[1, 3]) ** 2 > radii[owner] ** 2:
                continue
            foot, low, high = to_local(pose, (spots[i, 0], spots[i, 1], 0.0)), -np.inf, np.inf
            for face in faces[starts[piece] : starts[piece + 1]]:
                slope, outside = dot(face, up), dot(face, foot) + face[3]
                if slope >= 0:
                    high = min(high, -outside / (slope + 1e-12))
                else:
                    low = max(low, -outside / slope)
                if low > high:
                    break
            if low <= high:
                found[0, owner, i], found[1, owner, i] = min(found[0, owner, i], low), max(found[1, owner, i], high)
    return found
