"""Gear whine: a tone from each joint, whose frequency and level follow its speed. All figures are assumed."""

import math
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array, inlined, lean
from polysense.core.simd import WIDTH, lane_indices, load, maximum, minimum, store, to_float
from polysense.sim.sensors.audio.forces import approximate_sine
from polysense.sim.state import POSITION, State

TOP_FREQUENCY = 2400.0  # Hz at the first joint's top speed
DETUNING = 0.037  # relative, from one joint to the next, since no two gearboxes are alike
STANDSTILL = 0.005  # share of top speed below which a motor is silent
# The anti-aliasing filter, in cycles a sample.
HARMONIC_LIMIT = 1 / 6  # from here on, the third harmonic would alias
FADE_START = 0.425
FADE_END = 0.475
SINE_CORRECTION = 0.225  # the weight of y |y| that brings a parabolic sine y within 0.1% of a true one
MOTOR = np.dtype(
    [
        ("joint", "i8"),
        ("body", "i8"),  # the one that it moves
        ("top_travel", "f8"),  # rad or m in a control period, at top speed
        ("speed", "f8"),  # at the last block's end, as a share of top speed
        ("phase", "f8"),  # cycles
    ]
)


class Gearboxes(NamedTuple):
    """The motors of a state, for kernels.

    Attributes:
        motors: `MOTOR` records.
        joints: The state's, (substeps + 1, 2, joints).
        level: The amplitude of a motor's tone at top speed, in the microphone's unit.
    """

    motors: Array
    joints: Array
    level: float


def find_gearboxes(state: State, level: float) -> Gearboxes:
    """Give a motor to each joint that has a finite top speed.

    Args:
        state: What is heard.
        level: As in `Gearboxes`.
    """
    motors = [
        (index, joint.body, joint.speed * state.dt, 0.0, 0.0)
        for index, joint in enumerate(state.layout.joints)
        if 0 < joint.speed < math.inf
    ]
    return Gearboxes(np.array(motors, MOTOR), state.joints, float(level))


@lean
def add_gear_whine(gearboxes: Gearboxes, sample_time: float, samples: int, gains: Array, out: Array) -> None:
    """Add one block of every motor's tone. Speed changes evenly from the last block's.

    Args:
        gearboxes: Its motors' speeds and phases are updated.
        sample_time: The time between samples, in seconds.
        samples: The block's size.
        gains: (channels, bodies): the share of a tone in each body that reaches each channel.
        out: (channels, samples) float32, with rows padded to whole SIMD vectors.
    """
    joints = gearboxes.joints
    for motor in gearboxes.motors:
        travel = abs(joints[-1, POSITION, motor.joint] - joints[0, POSITION, motor.joint])
        first_speed = motor.speed
        last_speed = max(travel / motor.top_travel - STANDSTILL, 0.0)
        if first_speed == 0 and last_speed == 0:
            continue
        acceleration = (last_speed - first_speed) / samples
        top_frequency = TOP_FREQUENCY * (1 + DETUNING * motor.joint) * sample_time  # cycles a sample
        would_alias = top_frequency * max(first_speed, last_speed) > HARMONIC_LIMIT
        first_phase = motor.phase
        for channel in range(len(out)):
            gain = gains[channel, motor.body]
            if gain == 0:
                continue
            for i in range(0, samples, WIDTH):
                sample = to_float(lane_indices() + i)
                speed = first_speed + acceleration * sample
                mean_speed = first_speed + acceleration / 2 * sample
                tone = approximate_sine(first_phase + top_frequency * sample * mean_speed)
                if would_alias:
                    tone = _band_limit(tone, top_frequency * speed)
                at = channel * out.shape[1] + i
                store(out, at, load(out, at) + gain * (gearboxes.level * speed * tone))
        motor.phase = (first_phase + top_frequency * samples * (first_speed + last_speed) / 2) % 1.0
        motor.speed = last_speed


@inlined
def _band_limit(tone: Any, frequency: Any) -> Any:
    """Take the harmonics out of a parabolic sine, and fade it out as it nears half a cycle a sample."""
    sine = tone + SINE_CORRECTION * (tone * maximum(tone, 0 - tone) - tone)
    fade = (FADE_END - frequency) * (1 / (FADE_END - FADE_START))
    return sine * minimum(maximum(fade, 0.0), 1.0)
