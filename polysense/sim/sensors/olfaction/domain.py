"""The space through which gas moves: its ground, its obstacles, and the frame that transport is computed in."""

import numpy as np

from polysense.core.arrays import Array
from polysense.core.transforms import transform_points
from polysense.sim.state import State


class Domain:
    """A state, seen from a frame in which the ground is the plane z = 0 and the air is above it.

    Of several planes without end, the ground is the one that faces most nearly against gravity, and then the highest.
    Gas ignores the others. With none, the frame is the world's.

    Args:
        state: The bodies.

    Attributes:
        state: The same.
        has_ground: Whether there is a ground, which reflects gas.
        solids: The indices of the tangible bodies, grounds apart.
        objects: Those of them that are not a robot's links.
        obstacles: Those of the objects that are fixed, which gas cannot cross.
    """

    def __init__(self, state: State) -> None:
        bodies = state.layout.bodies
        self.state = state
        self.has_ground = bool(state.layout.grounds)
        self.solids = [index for index, body in enumerate(bodies) if body.is_tangible and not body.is_ground]
        self.objects = [index for index in self.solids if not bodies[index].is_robot]
        self.obstacles = [index for index in self.objects if bodies[index].mobility == "fixed"]
        self._from_world = np.linalg.inv(_find_ground_pose(state)) if self.has_ground else np.eye(4)
        self._is_world = np.array_equal(self._from_world, np.eye(4))

    @property
    def poses(self) -> Array:
        """(bodies, 4, 4): where each body is now, in this frame."""
        return self.state.poses if self._is_world else self._from_world @ self.state.poses

    @property
    def wind(self) -> Array:
        """(3,) the wind's velocity in this frame, in m/s."""
        return self._from_world[:3, :3] @ np.asarray(self.state.conditions.air.wind, float)

    def convert_points(self, points: Array) -> Array:
        """Express points in this frame.

        Args:
            points: (n, 3) in the world, in metres.
        """
        return points if self._is_world else transform_points(self._from_world, points)

    def locate_boxes(self, bodies: list[int]) -> Array:
        """Find the corners of some bodies' bounding boxes in this frame, (bodies, 8, 3) in metres.

        Args:
            bodies: Their indices. Each must have a solid.
        """
        poses = self.poses
        corners = np.empty((len(bodies), 8, 3))
        for row, index in enumerate(bodies):
            solid = self.state.layout.solids[index]
            assert solid is not None
            corners[row] = transform_points(poses[index], solid.corners)
        return corners


def _find_ground_pose(state: State) -> Array:
    """A pose whose plane z = 0 is the ground."""
    gravity = np.asarray(state.layout.gravity, float)
    up = -gravity / np.linalg.norm(gravity) if gravity.any() else np.array([0.0, 0.0, 1.0])
    planes = [state.poses[index] for index in state.layout.grounds]
    ground = max(planes, key=lambda plane: (round(plane[:3, 2] @ up, 6), plane[:3, 3] @ plane[:3, 2]))
    if ground[2, 2] < 1 - 1e-12:
        return ground
    # A level ground keeps the world's axes, along which walls tend to lie.
    level = np.eye(4)
    level[2, 3] = ground[2, 3]
    return level
