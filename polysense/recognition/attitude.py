"""Gyroscopes, corrected by an optical tracker: an error-state Kalman filter of orientation and bias.

    reading = rate + bias + white noise,   where the bias wanders

The capsule paper's Eq. 2 splits the bias into a constant and a Markov drift. A tracker cannot tell those apart, so
they are one state here.
"""

from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError, check_positive


@dataclass(eq=False)
class AttitudeFilter:
    """For `count` bodies. `rotations` (count, 3, 3) take each one's frame to the world's, and are NaN until it has
    been seen. `biases` are in rad/s."""

    count: int = 1
    sight: float = 0.02  # rad: the tracker's error
    noise: float = 3e-4  # rad/s for each root hertz
    slip: float = 0.004  # share of the rate that is lost to gain and timing errors, for each root hertz
    bias: float = 0.005  # rad/s that it may start at
    wander: float = 2e-5  # rad/s that it moves in a second

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(f"the filter's {name}", value)
        self.rotations, self.biases = np.full((self.count, 3, 3), np.nan), np.zeros((self.count, 3))
        self._doubts = np.tile(np.diag([self.sight**2] * 3 + [self.bias**2] * 3), (self.count, 1, 1))
        self._last = np.full((self.count, 3), np.nan)

    def update(self, rates: Array, dt: float, seen: Array | None = None) -> Array:
        """Take the rates (count, 3) read `dt` after the last, and any rotations that were seen just then, with NaN
        for a body that was not. Gives the rotations."""
        rates, shape = np.array(rates, float).reshape(-1, 3), self.rotations.shape
        seen = np.full(shape, np.nan) if seen is None else np.array(seen, float).reshape(-1, 3, 3)
        if len(rates) != self.count or seen.shape != shape or not np.isfinite(rates).all() or not dt >= 0:
            raise InputError(f"give {self.count} finite rates of three axes, a time step, and as many 3 x 3 rotations")
        errors = self.sight, self.noise, self.slip, self.wander
        _update(self.rotations, self.biases, self._doubts, self._last, rates, seen, float(dt), errors)
        return self.rotations.copy()


@kernel
def _turn(vector: Array) -> Array:
    """Rodrigues' formula."""
    (x, y, z), angle = vector, np.sqrt((vector**2).sum()) + 1e-12
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) / angle
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


@kernel
def _update(
    rotations: Array,
    biases: Array,
    doubts: Array,
    last: Array,
    rates: Array,
    seen: Array,
    dt: float,
    errors: tuple[float, float, float, float],
) -> None:
    sight, noise, slip, wander = errors
    for i in range(len(rates)):
        rate = (rates[i] if np.isnan(last[i, 0]) else (rates[i] + last[i]) / 2) - biases[i]
        last[i], visible = rates[i], not np.isnan(seen[i]).any()
        if np.isnan(rotations[i, 0, 0]):
            rotations[i] = seen[i] if visible else rotations[i]
            continue
        step, change = _turn(rate * dt), np.eye(6)
        change[:3, :3], change[:3, 3:] = step.T, -dt * np.eye(3)
        rotation, doubt = rotations[i] @ step, change @ doubts[i] @ change.T
        for k in range(3):
            doubt[k, k] += (noise**2 + slip**2 * (rate**2).sum()) * dt
            doubt[3 + k, 3 + k] += wander**2 * dt
        if visible:
            off = rotation.T @ seen[i]
            axis = np.array([off[2, 1] - off[1, 2], off[0, 2] - off[2, 0], off[1, 0] - off[0, 1]]) / 2
            sine = np.sqrt((axis**2).sum()) + 1e-12
            error = axis * np.arctan2(sine, (np.trace(off) - 1) / 2) / sine
            gain = doubt[:, :3].copy() @ np.linalg.inv(doubt[:3, :3] + sight**2 * np.eye(3))
            fix = gain @ error
            rotation, doubt = rotation @ _turn(fix[:3]), doubt - gain @ doubt[:3].copy()
            biases[i] += fix[3:]
        rotations[i], doubts[i] = rotation, (doubt + doubt.T) / 2
