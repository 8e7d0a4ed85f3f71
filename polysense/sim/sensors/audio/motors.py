"""Gear whine: a tone from each joint, whose pitch and level follow its speed. All figures are assumed."""

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.simd import WIDTH, lane_indices, load, store, to_float
from polysense.sim.physics.world import World
from polysense.sim.sensors.audio.excitation import wave
from polysense.sim.state import POSITION

TOP_PITCH = 2400.0  # Hz at a joint's top speed
DETUNE = 0.037  # from one joint to the next, since no two gearboxes are alike
STANDING = 0.005  # share of top speed below which a motor is silent
MOTOR = np.dtype([("link", "i8"), ("top", "f8"), ("pace", "f8"), ("phase", "f8")])


def motors(world: World) -> Array:
    """A `MOTOR` for each joint."""
    links = enumerate(world.scene.robot.links)
    return np.array([(i, link.joint.speed * world.dt, 0, 0) for i, link in links if link.joint], MOTOR)


@kernel
def whine(motors: Array, joints: Array, dt: float, n: int, level: float, gains: Array, out: Array) -> None:
    """Add `n` samples to each padded row of `out`. At top speed, a listener hears `level` x `gains[listener, link]`."""
    for j in range(len(motors)):
        motor = motors[j]
        pace = max(abs(joints[-1, POSITION, j] - joints[0, POSITION, j]) / motor.top - STANDING, 0.0)
        if pace == 0 and motor.pace == 0:
            continue
        pitch, first, growth, phase = (
            TOP_PITCH * (1 + DETUNE * j) * dt,
            motor.pace,
            (pace - motor.pace) / n,
            motor.phase,
        )
        for i in range(0, n, WIDTH):
            x = to_float(lane_indices() + i)
            tone = level * (first + growth * x) * wave(phase + pitch * x * (first + growth / 2 * x))
            for listener in range(len(out)):
                at = listener * out.shape[1] + i
                store(out, at, load(out, at) + gains[listener, motor.link] * tone)
        motor.phase, motor.pace = (phase + pitch * n * (first + pace) / 2) % 1.0, pace
