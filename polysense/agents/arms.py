"""Kinematics and statics of a robot's own model, for many postures at once. No engine is used."""

from collections.abc import Callable, Sequence

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.sim.physics.kinematics import link_poses, tree
from polysense.sim.physics.scene import Scene

NUDGE = 1e-6


class Arm:
    """Some of a robot's joints, with the rest at home."""

    def __init__(self, robot: Robot, joints: Sequence[str]) -> None:
        self._scene, self._joints = Scene(robot, ()), [robot.joint_index(name) for name in joints]
        self._nodes, self.home = tree(self._scene), self._scene.start[self._joints]
        self.low, self.high = np.array([robot.joints[i].limits for i in self._joints]).T

    def poses(self, angles: Array) -> Array:
        """(..., links, 4, 4) from (..., joints)."""
        positions = np.tile(self._scene.start, (*angles.shape[:-1], 1))
        positions[..., self._joints] = angles
        return link_poses(self._nodes, positions)

    def slopes(self, measure: Callable[[Array], Array], angles: Array) -> tuple[Array, Array]:
        """A function of the poses, (n, values), and how it changes with each joint, (n, joints, values)."""
        count = len(self._joints)
        found = measure(self.poses(angles[:, None] + NUDGE * np.eye(count + 1, count, -1)))
        return found[:, 0], (found[:, 1:] - found[:, :1]) / NUDGE

    def solve(
        self, measure: Callable[[Array], Array], goals: Array, start: Array | None = None, steps: int = 25
    ) -> Array:
        """(n, joints) within their limits, which bring `measure` as near to each of the `goals` as they can."""
        angles = np.tile(self.home if start is None else start, (len(goals), 1))
        for _ in range(steps):
            found, slopes = self.slopes(measure, angles)
            pull = (slopes @ (goals - found)[..., None])[..., 0]
            slopes *= ~np.where(pull > 0, angles >= self.high, angles <= self.low)[..., None]
            squares = slopes @ slopes.transpose(0, 2, 1) + 1e-5 * np.eye(angles.shape[1])
            change = np.linalg.solve(squares, slopes @ (goals - found)[..., None])[..., 0]
            angles = np.clip(
                angles + change / np.maximum(np.abs(change).max(1, keepdims=True) / 0.3, 1), self.low, self.high
            )
        return angles

    def weights(self, angles: Array) -> Array:
        """(n, joints): the torque that each needs to hold the robot's own weight."""
        scene = self._scene
        centres = (
            np.array([(*link.inertial.centre, 1) for link in scene.robot.links]) * scene.masses[:, None] * scene.gravity
        )
        return self.slopes(lambda poses: (poses[..., 2, :] * centres).sum((-2, -1))[..., None], angles)[1][..., 0]
