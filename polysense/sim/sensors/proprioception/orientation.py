"""Orientation by dead reckoning: the first is known, and a gyroscope's readings are integrated from there."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array, inlined, kernel
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import StreamSpec
from polysense.core.transforms import quaternion
from polysense.sim.layout import Articulation
from polysense.sim.sensors.mounts import OBJECT, check_body_names
from polysense.sim.sensors.proprioception.gyroscope import MEMS_GYROSCOPE
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.state import State

Quaternion = tuple[float, float, float, float]  # w, x, y, z


@dataclass(frozen=True)
class Orientation(Sensor):
    """A body's rotation in the world, as a unit wxyz quaternion that never jumps in sign.

    Attributes:
        on: The body's name.
        transducer: The gyroscope's, in rad/s. By default its constant bias has been zeroed, as at power-up.
    """

    on: str = OBJECT
    transducer: Transducer = field(default=replace(MEMS_GYROSCOPE, offset_spread=0.0), kw_only=True)

    @override
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe its stream of quaternions."""
        check_body_names(robot, [self.on])
        return StreamSpec(name, (4,), "float32", "quaternion", rate, -1, 1, channels=("w", "x", "y", "z"))

    @override
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Read the true orientation, with the sign that is nearer to the last."""
        pose = world.poses[world.layout.index(self.on)]
        previous = quaternion(pose)

        def probe() -> Array:
            nonlocal previous
            current = quaternion(pose)
            previous = current if current @ previous > 0 else -current
            return previous.copy()

        return probe

    @override
    def instrument(
        self, transducer: Transducer, spec: StreamSpec, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        """Pass each step's true angular velocity through the gyroscope, and integrate what it reads."""
        gyroscope_spec = replace(spec, shape=(3,), dtype="float64", low=-np.inf, high=np.inf)
        gyroscope = Instrument(transducer, gyroscope_spec, rng)
        dt = 1 / spec.rate
        previous = np.zeros(4)  # zero until the first sample
        estimate = np.zeros(4)

        def estimate_orientation(ideal: Array) -> Array:
            if previous.any():
                _integrate_rotation(estimate, gyroscope(_differentiate_rotation(previous, ideal, dt)), dt)
            else:
                estimate[:] = ideal
            previous[:] = ideal
            return estimate.astype(np.float32)

        return estimate_orientation


@inlined
def _multiply_quaternions(p: Quaternion | Array, q: Quaternion | Array) -> Quaternion:
    return (
        p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3],
        p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2],
        p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1],
        p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0],
    )


@kernel
def _differentiate_rotation(before: Array, after: Array, dt: float) -> Array:
    """The steady angular velocity, about the body's axes, that leads from one orientation to the next."""
    conjugate = (before[0], -before[1], -before[2], -before[3])
    w, x, y, z = _multiply_quaternions(conjugate, after)
    half_angle_sine = np.sqrt(x * x + y * y + z * z) + 1e-30
    angle = 2 * np.arctan2(half_angle_sine, w)
    return np.array([x, y, z]) * (angle / half_angle_sine / dt)


@kernel
def _integrate_rotation(orientation: Array, angular_velocity: Array, dt: float) -> None:
    """Turn a quaternion in place, about the body's axes."""
    speed = np.sqrt((angular_velocity**2).sum()) + 1e-30
    half_angle = speed * dt / 2
    x, y, z = angular_velocity * (np.sin(half_angle) / speed)
    turned = _multiply_quaternions(orientation, (np.cos(half_angle), x, y, z))
    for k in range(4):
        orientation[k] = turned[k]
    orientation /= np.sqrt((orientation**2).sum())
