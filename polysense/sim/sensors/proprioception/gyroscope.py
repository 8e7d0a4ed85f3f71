"""Gyroscopes: reading = angular velocity + constant bias + Gauss-Markov drift + white noise."""

from dataclasses import dataclass, field

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array, kernel
from polysense.core.signals.transducer import Transducer
from polysense.core.streams import StreamSpec
from polysense.core.vectors import rotate_inverse, vector
from polysense.sim.layout import Articulation
from polysense.sim.sensors.mounts import check_body_names
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.state import State

# Noise and bias are fitted to the still part of recording 2 of BROAD (Laidig et al., CC BY 4.0). Its 38 s show no
# drift above the noise, so the drift is assumed, at a level that they could not have shown.
MEMS_GYROSCOPE = Transducer(noise_density=9.87e-5, offset_spread=0.00327, drift=5e-5, drift_time=100)


@dataclass(frozen=True)
class Gyroscope(Sensor):
    """A body's angular velocity about its own axes, (3,) in rad/s. It may run faster than control.

    Attributes:
        on: The body's name. Several names give (bodies, 3).
        full_scale: Where each axis saturates, in rad/s.
        transducer: By default, a MEMS part's noise, bias and drift.
    """

    on: str | tuple[str, ...]
    full_scale: float = 35.0
    transducer: Transducer = field(default=MEMS_GYROSCOPE, kw_only=True)

    @property
    def _body_names(self) -> tuple[str, ...]:
        return (self.on,) if isinstance(self.on, str) else tuple(self.on)

    @property
    def _shape(self) -> tuple[int, ...]:
        return (3,) if isinstance(self.on, str) else (len(self.on), 3)

    @override
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe its stream, with a channel for each axis, or for each of several bodies."""
        check_body_names(robot, self._body_names)
        channels = ("x", "y", "z") if isinstance(self.on, str) else self._body_names
        high = self.full_scale
        return StreamSpec(name, self._shape, "float32", "rad/s", rate, -high, high, channels=channels)

    @override
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Sample evenly through the period, interpolating linearly between the substeps on either side."""
        bodies = np.array([world.layout.index(name) for name in self._body_names])
        samples = max(1, round((self.rate or 0) / world.rate))
        sample_times = np.arange(1, samples + 1) / samples * world.substeps  # in substeps
        weights = np.maximum(0, 1 - np.abs(sample_times[:, None] - np.arange(world.substeps + 1)))
        shape = (samples, *self._shape) if samples > 1 else self._shape
        return lambda: _sample_angular_velocities(world.substep_poses, world.twists, bodies, weights).reshape(shape)


@kernel
def _sample_angular_velocities(substep_poses: Array, twists: Array, bodies: Array, weights: Array) -> Array:
    """(samples, bodies, 3) in each body's frame. `weights` is (samples, substeps + 1)."""
    samples = np.zeros((len(weights), len(bodies), 3))
    for substep in range(len(substep_poses)):
        for i, body in enumerate(bodies):
            angular_velocity = rotate_inverse(substep_poses[substep, body], vector(twists[substep, body, 3:]))
            for sample, axis in np.ndindex(len(weights), 3):
                samples[sample, i, axis] += weights[sample, substep] * angular_velocity[axis]
    return samples
