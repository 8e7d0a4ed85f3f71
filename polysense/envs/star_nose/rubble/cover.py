"""What lies over what, seen from straight above: vertical ray casts against objects' convex colliders."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from polysense.assets.resting import collider_points
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape
from polysense.core.arrays import Array, kernel
from polysense.core.transforms import transform_points
from polysense.core.vectors import dot, rotate_inverse, to_local
from polysense.sim.physics.world import World

RAY_SPACING = 0.008  # m between the points that sample an object's top; assumed
MIN_COVERAGE = 0.03  # the fraction of an outline that a piece must cover to count as lying on it; assumed


class _Polytopes(NamedTuple):
    """The convex colliders of some objects, as intersections of half-spaces in their objects' frames."""

    planes: Array  # (faces, 4): an outward normal and an offset in m
    first_planes: Array  # (colliders + 1,): where each collider's planes start
    owners: Array  # (colliders,): each one's object
    bounding_radii: Array  # (objects,) in m


class VerticalRayCaster:
    """Intersects vertical lines with a fixed list of objects, at any poses.

    Args:
        objects: The objects, in the order that poses are given in.
    """

    def __init__(self, objects: Sequence[Object]) -> None:
        planes = []
        owners = []
        for i, thing in enumerate(objects):
            for unscaled in _compute_hull_planes(thing.shape):
                planes.append(unscaled * (1, 1, 1, thing.scale))
                owners.append(i)
        radii = [np.linalg.norm(np.abs(thing.shape.bounds).max(0)) * thing.scale for thing in objects]
        self._polytopes = _Polytopes(
            planes=np.concatenate([np.zeros((0, 4)), *planes]),
            first_planes=np.cumsum([0, *map(len, planes)]),
            owners=np.array(owners, int),
            bounding_radii=np.array(radii),
        )

    def cast(self, poses: Array, points: Array) -> Array:
        """Find where the vertical line through each point enters and leaves each object.

        Args:
            poses: (objects, 4, 4).
            points: (n, 2) or (n, 3), of which x and y are used, in m.

        Returns:
            (2, objects, n) heights in m: of the underside, and of the top. They are inf and -inf where a line misses.
        """
        return _cast_vertical_rays(self._polytopes, poses, points)

    def find_covering(self, poses: Array, points: Array) -> Array:
        """Find which objects are over some points.

        Args:
            poses: (objects, 4, 4).
            points: (n, 3) in m.

        Returns:
            (objects, n) whether each object's top is above each point.
        """
        _, tops = self.cast(poses, points)
        return tops > points[:, 2]


def sample_outline(thing: Object, pose: Array, spacing: float = RAY_SPACING) -> tuple[Array, Array]:
    """Sample an object's outline, as seen from above, on a square grid.

    Args:
        thing: The object.
        pose: (4, 4).
        spacing: m between the grid's points.

    Returns:
        The points on its top, (n, 3), and the height of its underside below each, (n,), in m.
    """
    corners = transform_points(pose, thing.corners)
    min_x, min_y, _ = corners.min(0) + spacing / 2
    max_x, max_y, _ = corners.max(0)
    grid = np.ascontiguousarray(np.mgrid[min_x:max_x:spacing, min_y:max_y:spacing].reshape(2, -1).T)
    undersides, tops = VerticalRayCaster([thing]).cast(pose[None], grid)[:, 0]
    hit = np.isfinite(tops)
    return np.column_stack([grid, tops])[hit], undersides[hit]


class Burial:
    """Measures a body's burial degree: the fraction of its outline, as that lay at first, under loose pieces.

    Args:
        world: The simulation, at the start of an episode.
        body: The buried body's index.
    """

    def __init__(self, world: World, body: int) -> None:
        scene = world.scene
        self._poses = world.poses
        self._loose_bodies = np.array([each for each in scene.free if each != body], int)
        self._outline, _ = sample_outline(scene.placement(body).object, world.poses[body])
        self._ray_caster = VerticalRayCaster([scene.placement(each).object for each in self._loose_bodies])

    def __call__(self) -> float:
        """Return the burial degree now, from 0 to 1."""
        return float(self._find_covering().any(0).mean())

    def lying(self) -> Array:
        """Find the pieces that lie on the body now.

        Returns:
            Their body indices.
        """
        return self._loose_bodies[self._find_covering().mean(1) > MIN_COVERAGE]

    def _find_covering(self) -> Array:
        return self._ray_caster.find_covering(self._poses[self._loose_bodies], self._outline)


@lru_cache(maxsize=256)
def _compute_hull_planes(shape: Shape) -> list[Array]:
    """Return (faces, 4) for each collider. Qhull triangulates, so the planes of a flat face repeat until merged."""
    hulls = [ConvexHull(collider_points(collider)) for collider in shape.colliders]
    return [np.unique(hull.equations.round(7), axis=0) for hull in hulls]


@kernel
def _cast_vertical_rays(polytopes: _Polytopes, poses: Array, points: Array) -> Array:
    heights = np.full((2, len(poses), len(points)), np.inf)
    heights[1] = -np.inf
    for collider, owner in enumerate(polytopes.owners):
        pose = poses[owner]
        planes = polytopes.planes[polytopes.first_planes[collider] : polytopes.first_planes[collider + 1]]
        squared_radius = polytopes.bounding_radii[owner] ** 2
        direction = rotate_inverse(pose, (0.0, 0.0, 1.0))
        for i in range(len(points)):
            x = points[i, 0]
            y = points[i, 1]
            if (x - pose[0, 3]) ** 2 + (y - pose[1, 3]) ** 2 > squared_radius:
                continue
            # Clip the line by each half-space in turn.
            origin = to_local(pose, (x, y, 0.0))
            bottom = -np.inf
            top = np.inf
            for plane in planes:
                slope = dot(plane, direction)
                signed_distance = dot(plane, origin) + plane[3]
                if slope >= 0:
                    top = min(top, -signed_distance / (slope + 1e-12))
                else:
                    bottom = max(bottom, -signed_distance / slope)
                if bottom > top:
                    break
            if bottom <= top:
                heights[0, owner, i] = min(heights[0, owner, i], bottom)
                heights[1, owner, i] = max(heights[1, owner, i], top)
    return heights
