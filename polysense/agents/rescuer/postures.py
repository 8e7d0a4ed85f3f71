"""The two ways in which the rescuer holds its hand. Places are of fingertips' centres, in the grip's frame.

- The *rake* has three fingers in a row and the thumb out of the way. Each finger can draw straight up by itself.
- The *cage* has the thumb facing the fingers. Each digit closes along a level line.
"""

from functools import cache

import numpy as np

from polysense.agents.arms import Arm
from polysense.assets.robots import allegro
from polysense.assets.robots.star_nose.rescue_robot import rescue_robot
from polysense.core.arrays import Array

STEPS = 100
SPACING = 0.045  # m between the rake's fingers
AHEAD, LOWEST, TRAVEL = 0.135, 0.012, 0.032  # the rake's x; its z at rest; how far it can draw up
OPEN = np.array([(0.12, 0.05, 0), (0.12, 0, 0), (0.12, -0.05, 0), (-0.056, 0.014, 0)])
SHUT = np.array([(0.006, 0.027, 0), (0.006, 0, 0), (0.006, -0.027, 0), (-0.004, 0, 0)])
_THUMB_ASIDE = (0.263, 0.0, 0.9, 0.6)
_ENDS = np.array([(0, 0, length, 1) for length in allegro.TIP_LENGTHS])


@cache
def _hand() -> tuple[Arm, int, list[int]]:
    robot = rescue_robot()
    return Arm(robot, allegro.JOINTS), robot.index("grip"), [robot.index(tip) for tip in allegro.TIPS]


def _tip_poses(poses: Array) -> Array:
    _, grip, tips = _hand()
    return np.linalg.inv(poses[..., grip, None, :, :]) @ poses[..., tips, :, :]


def fingertips(angles: Array) -> Array:
    """(4, 3) for the hand's sixteen angles."""
    return np.einsum("dij,dj->di", _tip_poses(_hand()[0].poses(angles)), _ENDS)[:, :3]


def _solved(places: Array, down: float) -> Array:
    """(digits, steps, 4) angles for places (steps, digits, 3), with the last links as near to pointing down as the
    weight `down` makes them."""

    def measure(poses: Array) -> Array:
        tips = _tip_poses(poses)
        ends = np.einsum("...dij,dj->...di", tips, _ENDS)[..., :3]
        return np.concatenate([ends, down * tips[..., :2, 2]], -1).reshape(*poses.shape[:-3], -1)

    goals = np.pad(places, ((0, 0), (0, 0), (0, 2))).reshape(len(places), -1)
    start = np.array([(0, 0.5, 0.5, 0.3)] * 3 + [(1.39, 0.2, 0.2, 0.2)]).ravel()
    few = _hand()[0].solve(measure, goals, start)
    finely = [np.interp(np.linspace(0, 1, STEPS + 1), np.linspace(0, 1, len(few)), joint) for joint in few.T]
    return np.reshape(finely, (4, 4, -1)).transpose(0, 2, 1)


@cache
def rake() -> Array:
    """From at rest to drawn up."""
    resting = np.array([*((AHEAD, side * SPACING, LOWEST) for side in (1, 0, -1)), OPEN[3]])
    path = _solved(np.linspace(resting, resting + np.outer([1, 1, 1, 0], (0, 0, TRAVEL)), 11), 0.001)
    path[3] = _THUMB_ASIDE
    return path


@cache
def cage() -> Array:
    """From open to shut."""
    return _solved(np.linspace(OPEN, SHUT, 11), 0.002)


def along(path: Array, shares: Array) -> Array:
    """The sixteen angles with each digit at its share of a path."""
    return path[range(4), (shares.clip(0, 1) * STEPS + 0.5).astype(int)].ravel()
