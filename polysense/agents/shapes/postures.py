"""A hand's posture, and the joint angles that go with it.

A posture is its wrist's five joints; how far along each fingertip is; and how far from the middle.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.assets.robots.digits import LAST_KNUCKLE, bends
from polysense.assets.robots.shapes import human_hands as hands
from polysense.core.arrays import Array

ANGLES, REACH, SHIFT, ALONG, APART = slice(0, 3), 3, 4, slice(5, 10), slice(10, 15)
BASES = np.array([np.diag([np.cos(turn), np.cos(turn), 1.0]) for turn in hands.HANDS.values()])
LIMITS = np.array(list(hands.WRIST.values()))
_ROOTS, _YAWS, _LENGTHS = (np.array(each) for each in list(zip(*hands.DIGITS, strict=True))[1:])
_MIRROR = np.array([[-1], [1]])


def turned(angles: Array) -> Array:
    """Rotations (..., 3, 3) from swing, tilt and roll."""
    return Rotation.from_euler("ZYX", angles.reshape(-1, 3)).as_matrix().reshape(*angles.shape, 3)


def angles_of(m: Array) -> Array:
    swing, roll = np.arctan2(m[..., 1, 0], m[..., 0, 0]), np.arctan2(m[..., 2, 1], m[..., 2, 2])
    return np.stack([swing, -np.arcsin(m[..., 2, 0].clip(-1, 1)), roll], axis=-1)


def joints_of(path: Array) -> Array:
    """(steps, joints) from (steps, hands, posture)."""
    joints = [path[..., : ALONG.start]]
    for i, digit in enumerate(hands.DIGITS):
        along, apart = path[..., ALONG.start + i], path[..., APART.start + i]
        joints.append(bends(digit, along - digit.root[0], abs(digit.root[2]) - apart, 0.3))
    return np.concatenate(joints, axis=-1).reshape(len(path), -1)


def fingertips(joints: Array) -> tuple[Array, Array]:
    """From (steps, joints): each hand's rotation in the world, and its five tips' centres in its own frame."""
    each = joints.reshape(len(joints), 2, -1)
    knuckles = each[..., ALONG.start :].reshape(len(joints), 2, 5, 2)
    slopes = np.concatenate([knuckles, np.full((*knuckles.shape[:3], 1), LAST_KNUCKLE)], axis=3).cumsum(3)
    out, down = ((wave(slopes) * _LENGTHS).sum(3) for wave in (np.cos, np.sin))
    x = each[..., REACH, None] + _ROOTS[:, 0] + out * np.cos(_YAWS)
    y = each[..., SHIFT, None] + (_ROOTS[:, 1] + out * np.sin(_YAWS)) * _MIRROR
    z = _ROOTS[:, 2] - down * np.sign(_ROOTS[:, 2])
    return BASES @ turned(each[..., ANGLES]), np.stack([x, y, z], axis=-1)
