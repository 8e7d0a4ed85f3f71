"""Gyroscopes: reading = rate + constant bias + Markov drift + white noise."""

from dataclasses import dataclass, field

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array, kernel
from polysense.core.signals.transducer import Transducer
from polysense.core.streams import StreamSpec
from polysense.core.vectors import rotate_inverse, vector
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Probe, Sensor

# Noise and bias are fitted to the still part of recording 2 of BROAD (Laidig et al., CC BY 4.0). Its 38 s show no
# drift above the noise, so the drift is assumed, at a level that they could not have shown.
MEMS_GYROSCOPE = Transducer(noise_density=9.87e-5, offset_spread=0.00327, drift=5e-5, drift_time=100)


@dataclass(frozen=True)
class Gyroscope(Sensor):
    """A body's rate of turn about its own axes, in rad/s. It may run faster than control. On several bodies, it has a
    row for each."""

    on: str | tuple[str, ...]
    full_scale: float = 35.0
    transducer: Transducer = field(default=MEMS_GYROSCOPE, kw_only=True)

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        top = self.full_scale
        if isinstance(self.on, str):
            return StreamSpec(name, (3,), "float32", "rad/s", rate, -top, top, channels=("x", "y", "z"))
        return StreamSpec(name, (len(self.on), 3), "float32", "rad/s", rate, -top, top, channels=tuple(self.on))

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        bodies = np.array([world.layout.index(name) for name in np.atleast_1d(self.on).tolist()])
        each, block = (
            (3,) if isinstance(self.on, str) else (len(bodies), 3),
            max(1, round((self.rate or 0) / world.rate)),
        )
        # Samples lie evenly through the period, between the substeps on either side.
        places = np.arange(1, block + 1) / block * world.substeps
        shares = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(world.substeps + 1)))
        shape = (block, *each) if block > 1 else each
        return lambda: _rates(world.substep_poses, world.twists, bodies, shares).reshape(shape)


@kernel
def _rates(paths: Array, twists: Array, bodies: Array, shares: Array) -> Array:
    found = np.zeros((len(shares), len(bodies), 3))
    for substep, i in np.ndindex(len(paths), len(bodies)):
        spin = rotate_inverse(paths[substep, bodies[i]], vector(twists[substep, bodies[i], 3:]))
        for sample, k in np.ndindex(len(shares), 3):
            found[sample, i, k] += shares[sample, substep] * spin[k]
    return found
