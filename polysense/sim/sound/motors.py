"""Gear whine: a tone from each joint, whose pitch and level follow its speed. All figures are assumed."""

import numpy as np

from polysense.arrays import Array, kernel
from polysense.sim.engines.seam import POSITION
from polysense.sim.sound.excitation import wave
from polysense.sim.world import World

TOP_PITCH = 2400.0  # Hz at a joint's top speed
DETUNE = 0.037  # from one joint to the next, since no two gearboxes are alike
STANDING = 0.005  # share of top speed below which a motor is silent
MOTOR = np.dtype([("link", "i8"), ("top", "f8"), ("pace", "f8"), ("phase", "f8")])


def motors(world: World) -> Array:
    """A `MOTOR` for each joint."""
    links = enumerate(world.scene.robot.links)
    return np.array([(i, link.joint.speed * world.dt, 0, 0) for i, link in links if link.joint], MOTOR)


@kernel
def whine(motors: Array, joints: Array, dt: float, gains: Array, out: Array) -> None:
    """Add a block to `out` (listeners, n). `gains[listener, link]` is the level at top speed."""
    n = out.shape[1]
    tone = np.empty(n, np.float32)
    for j in range(len(motors)):
        motor = motors[j]
        pace = max(abs(joints[-1, POSITION, j] - joints[0, POSITION, j]) / motor.top - STANDING, 0.0)
        if pace == 0 and motor.pace == 0:
            continue
        pitch = TOP_PITCH * (1 + DETUNE * j) * dt
        first, growth, phase = (np.float32(motor.pace), np.float32((pace - motor.pace) / n), np.float32(motor.phase))
        for i in range(n):
            x = np.float32(i)
            tone[i] = (first + growth * x) * wave(
                phase + np.float32(pitch) * x * (first + np.float32(0.5) * growth * x)
            )
        motor.phase, motor.pace = (motor.phase + pitch * n * (motor.pace + pace) / 2) % 1.0, pace
        for listener in range(len(out)):
            gain, into = np.float32(gains[listener, motor.link]), out[listener]
            for i in range(n):
                into[i] += gain * tone[i]
