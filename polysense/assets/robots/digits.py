"""A finger with two driven joints and a fixed bend at its last knuckle, as in many commercial hands."""

from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, Vector
from polysense.core.transforms import pose

LAST_KNUCKLE = 0.35  # rad: the fixed flexion of the distal joint; assumed


class Digit(NamedTuple):
    """A finger's kinematics. It points along its own x, and flexes towards its -z.

    Attributes:
        name: Such as `index`.
        root: The position of its base (MCP) joint in the palm's frame, in metres.
        yaw: The direction in which it points, about the palm's z, in rad.
        lengths: Of its proximal, middle and distal phalanges, in metres.
    """

    name: str
    root: Vector
    yaw: float
    lengths: Vector


def tip_frame(digit: Digit) -> Array:
    """Compute the fingertip's frame: at the centre of the rounded end, with x along the finger and the pad facing -z.

    Args:
        digit: The finger.

    Returns:
        (4, 4) pose in the tip link.
    """
    return pose((digit.lengths[1], 0, 0), (0, LAST_KNUCKLE, 0)) @ pose((digit.lengths[2], 0, 0))


def bends(digit: Digit, out: Array, down: Array | float, min_flexion: float) -> Array:
    """Solve a finger's planar inverse kinematics.

    Args:
        digit: The finger.
        out: (...) the fingertip's distance along the finger from its root, in metres.
        down: (...) its distance below the root, in metres.
        min_flexion: The finger stays bent by at least this, in rad, so a target out of reach is only pointed at.

    Returns:
        (..., 2) angles of the base (MCP) and middle (PIP) joints, in rad.
    """
    proximal, middle, distal = digit.lengths
    # The last two phalanges are one rigid link, whose chord makes this a two-link arm.
    along = middle + distal * np.cos(LAST_KNUCKLE)
    below = distal * np.sin(LAST_KNUCKLE)
    chord = np.hypot(along, below)
    chord_angle = np.arctan2(below, along)
    cosine = (out**2 + down**2 - proximal**2 - chord**2) / (2 * proximal * chord)
    flexion = np.arccos(np.clip(cosine, -1, np.cos(min_flexion)))
    base = np.arctan2(down, out) - np.arctan2(chord * np.sin(flexion), proximal + chord * np.cos(flexion))
    return np.stack([base, flexion - chord_angle], axis=-1)
