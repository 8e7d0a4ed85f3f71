"""Motor currents: the mean torque of each motor over the last period, divided by its torque constant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.core.errors import InputError, check_positive
from polysense.core.streams import StreamSpec
from polysense.sim.layout import Articulation
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.state import State

HEADROOM = 1.2  # the stream's range, over the largest current that a motor's effort limit allows; assumed


@dataclass(frozen=True)
class Currents(Sensor):
    """The current in each driven joint's motor, in amperes. Its range is unbounded if any motor's effort is.

    Attributes:
        strengths: The torque constant at the joint, in N m/A, or N/A if it slides: one for all, or one for each.
        signed: Whether a current has the sign of its torque. A shunt gives none, so by default nor does this.
    """

    strengths: float | Sequence[float] = 1.0
    signed: bool = False

    @override
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe its stream, with a channel for each driven joint."""
        joints = [robot.joints[index] for index in robot.driven]
        if not joints:
            raise InputError(f"{name} reads motor currents, but no joint has a motor")
        if np.size(self.strengths) not in (1, len(joints)):
            raise InputError(f"give one strength, or one for each of the {len(joints)} driven joints")
        for strength in np.ravel(self.strengths):
            check_positive("a motor's strength", strength)
        max_efforts = [joint.effort + abs(joint.bias) for joint in joints]
        high = HEADROOM * float(np.divide(max_efforts, self.strengths).max())
        low = -high if self.signed else 0.0
        channels = tuple(joint.name for joint in joints)
        return StreamSpec(name, (len(joints),), "float32", "A", rate, low, high, channels=channels)

    @override
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Read the state's efforts."""
        driven = np.array(world.layout.driven, int)
        torque_constants = np.asarray(self.strengths)
        if self.signed:
            return lambda: world.efforts[driven] / torque_constants
        return lambda: np.abs(world.efforts[driven] / torque_constants)
