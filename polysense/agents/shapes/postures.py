"""A hand's posture in task space, and the kinematics between that and its joints.

A posture is 15 numbers, which the constants below index. Digits are in the order of `human_hands.DIGITS`, thumb first.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.assets.robots.digits import LAST_KNUCKLE, bends
from polysense.assets.robots.shapes import human_hands as hands
from polysense.core.arrays import Array

WRIST_ANGLES = slice(0, 3)  # rad: swing, tilt and roll
WRIST_REACH = 3  # m, towards the shape
WRIST_SHIFT = 4  # m, across the fingers
TIPS_ALONG = slice(5, 10)  # m: each fingertip's position along the hand, from the shape's middle
TIPS_APART = slice(10, 15)  # m: each fingertip's distance from the hand's middle plane
WRIST_JOINTS = 5  # which come first both in a posture and in a hand's joints

MIN_FLEXION = 0.3  # rad by which a digit always stays bent; assumed
WRIST_LIMITS = np.array(list(hands.WRIST.values()))  # (3,) rad each way
# (2, 3, 3) each hand's base rotation. It is none or a half turn about z, so it is also its own inverse.
BASE_ROTATIONS = np.array([np.diag([np.cos(yaw), np.cos(yaw), 1.0]) for yaw in hands.HANDS.values()])

_DIGIT_ROOTS = np.array([digit.root for digit in hands.DIGITS])
_DIGIT_YAWS = np.array([digit.yaw for digit in hands.DIGITS])
_PHALANX_LENGTHS = np.array([digit.lengths for digit in hands.DIGITS])
_HANDEDNESS = np.array([[-1], [1]])  # the sign of y in each hand


def convert_angles_to_rotations(angles: Array) -> Array:
    """Compute a wrist's rotation from its joints.

    Args:
        angles: (..., 3) swing, tilt and roll in rad, which are intrinsic ZYX Euler angles.

    Returns:
        (..., 3, 3) rotations in the hand's base frame.
    """
    return Rotation.from_euler("ZYX", angles.reshape(-1, 3)).as_matrix().reshape(*angles.shape, 3)


def convert_rotations_to_angles(rotations: Array) -> Array:
    """Compute a wrist's joints from its rotation.

    Args:
        rotations: (..., 3, 3) in the hand's base frame.

    Returns:
        (..., 3) swing, tilt and roll in rad.
    """
    swing = np.arctan2(rotations[..., 1, 0], rotations[..., 0, 0])
    tilt = -np.arcsin(rotations[..., 2, 0].clip(-1, 1))
    roll = np.arctan2(rotations[..., 2, 1], rotations[..., 2, 2])
    return np.stack([swing, tilt, roll], axis=-1)


def compute_joint_targets(postures: Array) -> Array:
    """Solve both hands' inverse kinematics.

    Args:
        postures: (steps, 2, 15).

    Returns:
        (steps, 30) joint positions in rad or m.
    """
    joints = [postures[..., :WRIST_JOINTS]]
    for i, digit in enumerate(hands.DIGITS):
        extension = postures[..., TIPS_ALONG.start + i] - digit.root[0]
        depth = abs(digit.root[2]) - postures[..., TIPS_APART.start + i]
        joints.append(bends(digit, extension, depth, MIN_FLEXION))
    return np.concatenate(joints, axis=-1).reshape(len(postures), -1)


def locate_fingertips(joints: Array) -> tuple[Array, Array]:
    """Solve both hands' forward kinematics.

    Args:
        joints: (steps, 30) joint positions in rad or m.

    Returns:
        Each hand's rotation in the world, (steps, 2, 3, 3), and its fingertips' centres in m, (steps, 2, 5, 3), in
        that rotated frame and from the point about which the wrists turn.
    """
    by_hand = joints.reshape(len(joints), 2, -1)
    driven_flexions = by_hand[..., WRIST_JOINTS:].reshape(len(joints), 2, 5, 2)
    fixed_flexions = np.full((*driven_flexions.shape[:3], 1), LAST_KNUCKLE)
    phalanx_angles = np.concatenate([driven_flexions, fixed_flexions], axis=3).cumsum(3)
    extension = (np.cos(phalanx_angles) * _PHALANX_LENGTHS).sum(3)
    depth = (np.sin(phalanx_angles) * _PHALANX_LENGTHS).sum(3)
    x = by_hand[..., WRIST_REACH, None] + _DIGIT_ROOTS[:, 0] + extension * np.cos(_DIGIT_YAWS)
    y = by_hand[..., WRIST_SHIFT, None] + (_DIGIT_ROOTS[:, 1] + extension * np.sin(_DIGIT_YAWS)) * _HANDEDNESS
    z = _DIGIT_ROOTS[:, 2] - depth * np.sign(_DIGIT_ROOTS[:, 2])
    rotations = BASE_ROTATIONS @ convert_angles_to_rotations(by_hand[..., WRIST_ANGLES])
    return rotations, np.stack([x, y, z], axis=-1)
