"""Poses. A pose is a 4 x 4 matrix from a local frame to its parent; quaternions are wxyz."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.arrays import Array
from polysense.errors import InputError

Point = Sequence[float] | Array


def pose(position: Point = (0.0, 0.0, 0.0), rpy: Point = (0.0, 0.0, 0.0)) -> Array:
    """A pose from metres and roll, pitch and yaw in radians about fixed axes, as in URDF."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", rpy).as_matrix()
    matrix[:3, 3] = position
    return matrix


def look_at(eye: Point, target: Point, up: Point = (0.0, 0.0, 1.0)) -> Array:
    """The pose of a camera at `eye`, with OpenCV's axes: x right, y down, z forward."""
    forward = np.subtract(target, eye, dtype=float)
    if not np.linalg.norm(forward) > 0:
        raise InputError("a camera's target must differ from its position")
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, up)
    if np.linalg.norm(right) < 1e-6:
        right = np.cross(forward, np.roll(up, 1))
    right /= np.linalg.norm(right)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([right, np.cross(forward, right), forward, eye])
    return matrix


def moved(by: Array, points: Array) -> Array:
    """Points (n, 3) of a local frame, in its parent."""
    return points @ by[:3, :3].T + by[:3, 3]


def quaternion(poses: Array) -> Array:
    """The rotation of one pose or of many."""
    return Rotation.from_matrix(poses[..., :3, :3], assume_valid=True).as_quat(scalar_first=True)
