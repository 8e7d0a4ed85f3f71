"""Motor currents: the torque that each servo gave over the last period, divided by its torque constant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.errors import InputError, check_positive
from polysense.core.streams import StreamSpec
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Probe, Sensor

HEADROOM = 1.2


@dataclass(frozen=True)
class Currents(Sensor):
    """One for each driven joint, in amperes. `strengths` are N m, or N, for each ampere at the joint: one figure, or
    one for each. A shunt gives no sign, so by default nor does this."""

    strengths: float | Sequence[float] = 1.0
    signed: bool = False

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        names = robot.actions.names
        if np.size(self.strengths) not in (1, len(names)):
            raise InputError(f"give one strength, or one for each of the {len(names)} driven joints")
        for strength in np.ravel(self.strengths):
            check_positive("a motor's strength", strength)
        top = HEADROOM * float(
            np.max(np.divide([j.effort + abs(j.bias) for j in robot.joints if not j.mimic], self.strengths))
        )
        return StreamSpec(name, (len(names),), "float32", "A", rate, -top * self.signed, top, channels=names)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        driven, strengths = np.array(world.scene.robot.driven), np.asarray(self.strengths)
        if self.signed:
            return lambda: world.efforts[driven] / strengths
        return lambda: np.abs(world.efforts[driven] / strengths)
