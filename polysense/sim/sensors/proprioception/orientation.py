"""Orientation from a gyroscope: the first pose is known, and every turn since is added with the gyroscope's errors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array, inlined, kernel
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import StreamSpec
from polysense.core.transforms import quaternion
from polysense.sim.physics.world import World
from polysense.sim.sensors.mounts import OBJECT
from polysense.sim.sensors.proprioception.gyroscope import MEMS_GYROSCOPE
from polysense.sim.sensors.sensor import Probe, Sensor

Quaternion = tuple[float, float, float, float]


@dataclass(frozen=True)
class Orientation(Sensor):
    """A body's rotation in the world, as a unit wxyz quaternion that never jumps in sign.

    `transducer` is the gyroscope's, in rad/s. By default its constant bias has been zeroed, as at power-up.
    """

    on: str = OBJECT
    transducer: Transducer = field(default=replace(MEMS_GYROSCOPE, offset_spread=0.0), kw_only=True)

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        return StreamSpec(name, (4,), "float32", "quaternion", rate, -1, 1, channels=("w", "x", "y", "z"))

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        pose = world.poses[world.layout.index(self.on)]
        last = quaternion(pose)

        def probe() -> Array:
            nonlocal last
            now = quaternion(pose)
            last = now if now @ last > 0 else -now
            return last.copy()

        return probe

    def instrument(self, flaws: Transducer, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]:
        gyroscope = Instrument(flaws, replace(spec, shape=(3,), dtype="float64", low=-np.inf, high=np.inf), rng)
        last, estimate, dt = np.zeros(4), np.zeros(4), 1 / spec.rate

        def report(ideal: Array) -> Array:
            if last.any():
                _advance(estimate, gyroscope(_rate(last, ideal, dt)), dt)
            else:
                estimate[:] = ideal
            last[:] = ideal
            return estimate.astype(np.float32)

        return report


@inlined
def _times(w: float, x: float, y: float, z: float, a: float, b: float, c: float, d: float) -> Quaternion:
    return (
        w * a - x * b - y * c - z * d,
        w * b + x * a + y * d - z * c,
        w * c - x * d + y * a + z * b,
        w * d + x * c - y * b + z * a,
    )


@kernel
def _rate(before: Array, after: Array, dt: float) -> Array:
    """The steady spin, about the body's axes, that leads from one orientation to the next."""
    w, x, y, z = _times(before[0], -before[1], -before[2], -before[3], after[0], after[1], after[2], after[3])
    sine = np.sqrt(x * x + y * y + z * z) + 1e-30
    return np.array([x, y, z]) * (2 * np.arctan2(sine, w) / sine / dt)


@kernel
def _advance(q: Array, rate: Array, dt: float) -> None:
    speed = np.sqrt((rate**2).sum()) + 1e-30
    x, y, z = rate * (np.sin(speed * dt / 2) / speed)
    q[0], q[1], q[2], q[3] = _times(q[0], q[1], q[2], q[3], np.cos(speed * dt / 2), x, y, z)
    q /= np.sqrt((q**2).sum())
