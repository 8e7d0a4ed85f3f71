"""A finger with two driven joints and a fixed bend at its last knuckle, as in many commercial hands."""

from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, Vector
from polysense.core.transforms import pose

LAST_KNUCKLE = 0.35  # rad


class Digit(NamedTuple):
    """Where a digit leaves the palm, which way it points, and its phalanges' lengths. It curls towards its -z."""

    name: str
    root: Vector
    yaw: float
    lengths: Vector


def tip_frame(digit: Digit) -> Array:
    """In the tip link: the centre of the rounded end, with x along the last phalanx and the pad facing -z."""
    return pose((digit.lengths[1], 0, 0), (0, LAST_KNUCKLE, 0)) @ pose((digit.lengths[2], 0, 0))


def bends(digit: Digit, out: Array, down: Array | float, least: float) -> Array:
    """(..., 2) joint angles that put the tip `out` along the digit from its root, and `down` below it.

    The digit stays bent by at least `least` radians, so a place out of reach is only pointed at.
    """
    first, middle, last = digit.lengths
    along, below = middle + last * np.cos(LAST_KNUCKLE), last * np.sin(LAST_KNUCKLE)
    second, crook = np.hypot(along, below), np.arctan2(below, along)
    bend = np.arccos(np.clip((out**2 + down**2 - first**2 - second**2) / (2 * first * second), -1, np.cos(least)))
    base = np.arctan2(down, out) - np.arctan2(second * np.sin(bend), first + second * np.cos(bend))
    return np.stack([base, bend - crook], axis=-1)
