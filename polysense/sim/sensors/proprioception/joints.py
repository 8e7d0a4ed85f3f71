"""Joint encoders."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.streams import StreamSpec
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.state import POSITION

OVERTRAVEL = 0.5  # rad or m: a joint can be forced a little past its limit


@dataclass(frozen=True)
class Encoders(Sensor):
    """The position of each of the `joints`, or of all the robot's in order: radians, or metres if it slides."""

    joints: tuple[str, ...] | None = None

    def _numbers(self, robot: Robot) -> list[int]:
        return [robot.joint_index(name) for name in self.joints] if self.joints else list(range(len(robot.joints)))

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        joints = [robot.joints[i] for i in self._numbers(robot)]
        limits = np.array([joint.limits for joint in joints])
        low, high = float(limits.min()) - OVERTRAVEL, float(limits.max()) + OVERTRAVEL
        unit = " or ".join(sorted({joint.unit for joint in joints}, reverse=True))
        names = tuple(joint.name for joint in joints)
        return StreamSpec(name, (len(names),), "float32", unit, rate, low, high, channels=names)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        return partial(world.joints[-1, POSITION].take, np.array(self._numbers(world.scene.robot)))
