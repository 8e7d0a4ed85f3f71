"""The sensing hand's touch, in the four phases of Liu et al. (2022): reach, load, hold and release.

It knows its own hand and where the table is, and nothing of the object. It lowers an open cage of fingers
until something stops it, then draws each fingertip towards the middle until that finger feels enough. The
servos are compliant, so with `touch` or `joints` off it still grasps, only harder.
"""

from functools import cache

import numpy as np

from polysense.agents.common import Gauge
from polysense.assets.robots.digits import bends
from polysense.assets.robots.star_nose import sensing_hand as hand
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv
from polysense.sim.sensors.tactile import Skin

MIDDLE = np.array([0.008, 0.0])  # where the fingertips meet, under the palm
DEPTH = 0.078  # m below the palm at which they travel
LOWEST = DEPTH + hand.FINGER_RADIUS + 0.008  # the palm's height when they clear the table
OPEN, CLOSED = 0.095, 0.006  # their distance from the middle
WAYPOINTS = 400
NOTICED, FELT = 0.3, 0.1  # N
LOAD_TIME, SQUEEZE_TIME, RELEASE_TIME = 2.4, 1.0, 1.4  # s
# Shares of the closing path a second. The thumb has to lead, or a round object would roll off it.
SEEKING, SQUEEZING = 0.7, np.array([0.3, 0.14, 0.14, 0.14, 0.14])
Z, FINGERS = 2, slice(4, None)


@cache
def _closing_paths() -> Array:
    """(digits, waypoints, 2) joint angles that carry each fingertip level, from open to closed."""
    paths = []
    for digit in hand.DIGITS:
        out = np.linspace(OPEN, CLOSED, WAYPOINTS) + (MIDDLE - digit.root[:2]) @ [np.cos(digit.yaw), np.sin(digit.yaw)]
        paths.append(bends(digit, out, DEPTH + digit.root[2], 0.55))
    return np.array(paths)


class HandExplorer:
    """`phase` names what it is doing."""

    @staticmethod
    def reads(env: RigEnv) -> list[str]:
        return ["touch", "joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        rng = seeding.generator(seed, "hand explorer")
        self.phase, self._time, self._dt, self._actions = "reach", 0.0, env.dt, env.actions
        self._release_at = max((env.steps or 0) * env.dt or env.rig.duration, 5.0) - RELEASE_TIME
        self._targets = env.rig.robot.home
        self._targets[3], self._speed = rng.uniform(-0.3, 0.3), rng.uniform(0.13, 0.18)
        wrist = env.rig.robot.joints[Z]
        self._lag = self._speed * (wrist.damping / wrist.gain + env.dt)
        self._grip = rng.uniform(1.0, 1.9) * np.array([3.2, 1, 1, 1, 1])  # N; the thumb opposes four
        self._closed, self._digits = np.zeros(len(hand.DIGITS)), np.arange(len(hand.DIGITS))
        self._found, self._firmest = np.zeros(len(hand.DIGITS), bool), 0.0
        skin = env.setup.sensors["touch"]
        on_tips = isinstance(skin, Skin) and skin.output == "pressure" and len(skin.patches) == len(hand.DIGITS)
        self._gauge = Gauge(skin) if on_tips else None  # type: ignore[arg-type]

    def act(self, observation: dict[str, Array]) -> Array:
        self._time += self._dt
        if self._time >= self._release_at:
            self.phase = "release"
            self._closed = np.maximum(self._closed - 1.5 * self._dt, 0)
            if self._time >= self._release_at + 0.4:
                self._targets[Z] = min(self._targets[Z] + 0.2 * self._dt, hand.HIGHEST)
        elif self.phase == "hold":
            return self._action.copy()
        elif self.phase == "reach":
            self._reach(observation)
        else:
            self._load(self._forces(observation))
        waypoints = (self._closed * (WAYPOINTS - 1)).astype(int)
        self._targets[FINGERS] = _closing_paths()[self._digits, waypoints].ravel()
        self._action: Array = self._actions.action(self._targets)
        return self._action.copy()

    def _forces(self, observation: dict[str, Array]) -> Array:
        """Newtons on each fingertip."""
        if self._gauge is None or "touch" not in observation:
            return np.zeros(len(hand.DIGITS))
        return self._gauge(observation["touch"])

    def _reach(self, observation: dict[str, Array]) -> None:
        aim = self._targets[Z]
        height = float(observation["joints"][Z]) if "joints" in observation else aim + self._lag
        stopped = height > aim + self._lag + 0.003 or self._forces(observation).max() > NOTICED
        if stopped or aim <= LOWEST:
            self._targets[Z] = max(height - 0.002, LOWEST) if stopped else LOWEST
            self.phase, self._hold_at = "load", self._time + LOAD_TIME
            self._floor = max(self._targets[Z] - 0.03, LOWEST)
        else:
            self._targets[Z] = aim - self._speed * self._dt

    def _load(self, forces: Array) -> None:
        # A finger that has found the object waits for the others, so as not to push it out of the cage.
        self._found |= (forces > FELT) | (self._closed == 1)
        squeezing = self._found.all() or self._time > self._hold_at - SQUEEZE_TIME
        wanting = 1 - forces / self._grip if squeezing else 1.0 - self._found
        wanting *= forces.sum() < 0.85 * self._grip.sum()
        pace = np.where(self._found, SQUEEZING, SEEKING)
        self._closed = np.minimum(self._closed + pace * self._dt * np.maximum(wanting, 0), 1)
        if self._closed.min() == 1:  # the cage has closed on nothing, so pat whatever is too flat to catch
            self._floor = min(self._floor, LOWEST - 0.015)
        # On something broad and flat, closing only slides the fingertips; it takes the wrist to press them.
        lowering = 0.04 * max(wanting.mean() - 0.4, 0) * (forces.max() < 5)
        self._targets[Z] = max(self._targets[Z] - lowering * self._dt, self._floor)
        # If squeezing makes the grip weaker, the object is on its way out: keep what there is.
        self._firmest = max(self._firmest, forces.sum() if squeezing else 0.0)
        if self._time >= self._hold_at or (self._firmest > 2.5 and forces.sum() < 0.93 * self._firmest):
            self.phase = "hold"
