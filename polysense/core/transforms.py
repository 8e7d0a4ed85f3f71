"""Poses. A pose is a 4 x 4 matrix from a local frame to its parent; quaternions are wxyz."""

import math
from collections.abc import Sequence

import numpy as np

from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError

Point = Sequence[float] | Array
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T  # of the unit cube


def pose(position: Point = (0.0, 0.0, 0.0), rpy: Point = (0.0, 0.0, 0.0)) -> Array:
    """A pose from metres and roll, pitch and yaw in radians about fixed axes, as in URDF."""
    (x, y, z), (cr, cp, cy), (sr, sp, sy) = position, map(math.cos, rpy), map(math.sin, rpy)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
            [0.0 - sp, cp * sr, cp * cr, z],
            [0, 0, 0, 1],
        ]
    )


def rpy_of(pose: Array) -> Vector:
    """Roll, pitch and yaw. Roll is found last, so that it makes up for whatever yaw is taken at the poles."""
    (xx, xy, xz), (yx, yy, yz), (zx, _, _) = pose[:3, :3].tolist()
    yaw = math.atan2(yx, xx)
    c, s = math.cos(yaw), math.sin(yaw)
    return math.atan2(s * xz - c * yz, c * yy - s * xy), math.atan2(-zx, math.hypot(xx, yx)), yaw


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


def transform_points(by: Array, points: Array) -> Array:
    """Points (n, 3) of a local frame, in its parent."""
    return points @ by[:3, :3].T + by[:3, 3]


def quaternion(pose: Array) -> Array:
    """A pose's rotation, with its largest part positive."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = pose[:3, :3].tolist()
    outer = (  # 4 q q'
        (1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        (zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        (xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        (yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    )
    row = max((outer[i][i], outer[i]) for i in range(4))[1]
    return np.array(row) / math.hypot(*row)
