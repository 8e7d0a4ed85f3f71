"""Joint encoders."""

from dataclasses import dataclass

import numpy as np

from polysense.assets.robot import Robot
from polysense.sim.engines.seam import POSITION
from polysense.sim.sensor import Probe, Sensor
from polysense.sim.world import World
from polysense.streams import StreamSpec

OVERTRAVEL = 0.5  # rad or m: a joint can be forced a little past its limit


@dataclass(frozen=True)
class Encoders(Sensor):
    """Every joint's position, in the order of the robot's joints: radians, or metres if it slides."""

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        limits = np.array([joint.limits for joint in robot.joints])
        low, high = float(limits.min()) - OVERTRAVEL, float(limits.max()) + OVERTRAVEL
        unit = " or ".join(sorted({joint.unit for joint in robot.joints}, reverse=True))
        names = tuple(joint.name for joint in robot.joints)
        return StreamSpec(name, (len(names),), "float32", unit, rate, low, high, channels=names)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        return world.joints[-1, POSITION].copy
