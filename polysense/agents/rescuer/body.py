"""The rescuer's arm and hand, and what it feels through them.

A move is a generator that yields once for each control step. A sense that is switched off reads as nothing.
"""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from polysense.agents.common import Gauge
from polysense.agents.rescuer import postures
from polysense.agents.trajectory import Trajectory, Values
from polysense.assets.robots.star_nose.rescue_robot import HOME, arm_angles
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.transforms import pose, transform_points
from polysense.envs.env import RigEnv

Move = Iterator[None]
# For x, y, z and yaw. The UR5's maker publishes no such limits, so they are ours.
SPEED, ACCELERATION, JERK = (0.6, 0.6, 0.5, 2.6), (3.0, 3.0, 5.0, 12.0), (40.0, 40.0, 200.0, 150.0)
TOO_HARD = 22.0  # N at the wrist, against the motion
REACH, HIGHEST = (0.2, 0.86), 0.32  # m from the base, and from the ground
FINGERS = slice(6, 22)


class Body:
    """`place` is where the hand has been told to be, and `fingers` are its targets."""

    def __init__(self, env: RigEnv) -> None:
        if "joints" not in env.specs:
            raise InputError("the rescuer needs the joints stream")
        self.dt, self._actions = env.dt, env.actions
        self.path = Trajectory(HOME, env.dt, SPEED, ACCELERATION, JERK, TOO_HARD)
        self.fingers, self.report = postures.along(postures.rake(), np.zeros(4)), 0.0
        self.force = self.weight = 0.0
        self.closed = np.zeros(4)  # how far each digit has been told to go along the cage's path
        self._gauge = Gauge(env.rig.sensors["touch"])  # type: ignore[arg-type]
        self._nothing = {"touch": np.zeros(self._gauge.areas.shape), "smell": np.zeros(6), "wrist_force": np.zeros(6)}

    @property
    def place(self) -> list[float]:
        return self.path.position

    def sense(self, observation: Mapping[str, Array]) -> None:
        seen = {**self._nothing, **observation}
        self.touch, self.smell, self.angles = seen["touch"], seen["smell"], seen["joints"][FINGERS]
        x, y, z = seen["wrist_force"][:3].tolist()
        c, s = math.cos(self.place[3]), math.sin(self.place[3])
        *velocity, _ = self.path.velocity
        against = -(c * x + s * y) * velocity[0] - (s * x - c * y) * velocity[1] + z * velocity[2]
        self.force, self.weight = against / (math.hypot(*velocity) + 1e-3), z  # the sensor's z points down

    def action(self) -> Array:
        arm = arm_angles(self.path.step(self.force))
        return self._actions.action(np.concatenate([arm, self.fingers, [self.report]]))

    @property
    def fingertip_forces(self) -> Array:
        """Newtons on each fingertip's skin."""
        return self._gauge(self.touch)

    def tips(self) -> Array:
        """(4, 3): where the fingertips' centres are."""
        return transform_points(pose(self.place[:3], (0, 0, self.place[3])), postures.fingertips(self.angles))

    def wait(self, seconds: float) -> Move:
        yield from [None] * round(seconds / self.dt)

    def aim(self, target: Values, pace: float = 1.0) -> list[float]:
        """Head for a place, or the nearest that is within reach. Gives that."""
        x, y, z, yaw = target
        scale = min(max(math.hypot(x, y), REACH[0]), REACH[1]) / math.hypot(x, y)
        self.path.aim(within := [x * scale, y * scale, min(z, HIGHEST), yaw], pace)
        return within

    def go(self, target: Values, pace: float = 1.0, near: float = 0.0, until: Callable[[], bool] = bool) -> Move:
        """Move until it is there, or `near` enough to go straight on, or `until` holds, or it is thrown back."""
        while self.path.retreating:
            yield
        x, y, z, yaw = self.aim(target, pace)
        while not (self.path.arrived or until()):
            yield
            if math.dist(self.place[:3], (x, y, z)) + 0.1 * abs(self.place[3] - yaw) < near:
                return

    def halt(self) -> None:
        """Stop as soon as it can."""
        self.aim([place + 0.02 * speed for place, speed in zip(self.place, self.path.velocity, strict=True)])

    def rise(self, height: float, pace: float = 1.0) -> Move:
        x, y, z, yaw = self.place
        if z < height - 0.01:
            yield from self.go((x, y, height, yaw), pace, near=0.01)

    def travel(self, target: Values, pace: float = 1.0) -> Move:
        """Up to the target's height first, and higher still if something is in the way."""
        x, y, z, yaw = target
        for height in (z, z + 0.05, z + 0.12):
            yield from self.rise(height, pace)
            yield from self.go((x, y, height, yaw), pace, near=0.008)
            if self.path.blocked_at is None:
                return
