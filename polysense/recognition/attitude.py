"""Gyroscopes, corrected by an optical tracker: an error-state Kalman filter of orientation and bias.

    reading = angular velocity + bias + white noise,   where the bias is a random walk

The capsule paper's Eq. 2 splits the bias into a constant and a Markov drift. A tracker cannot tell those apart, so
they are one state here. The error state is a rotation vector in the body's frame, and then the error of the bias.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError, check_positive


class _State(NamedTuple):
    rotations: Array  # (bodies, 3, 3)
    biases: Array  # (bodies, 3) rad/s
    covariances: Array  # (bodies, 6, 6) of the error state
    last_readings: Array  # (bodies, 3) rad/s, NaN before the first


class _Noise(NamedTuple):
    tracker: float  # rad
    gyroscope: float  # rad/s/√Hz
    scale_factor: float  # 1/√Hz
    bias_walk: float  # rad/s/√s


@dataclass(eq=False)
class AttitudeFilter:
    """Estimates the orientations of several bodies, each with its own gyroscope. The default errors are assumed.

    Attributes:
        count: The number of bodies.
        sight: The tracker's standard deviation, in rad.
        noise: The gyroscope's noise density, in rad/s/√Hz.
        slip: Its scale-factor and timing errors, as a fraction of the angular velocity for each √Hz.
        bias: The standard deviation of its initial bias, in rad/s.
        wander: Its bias random walk: the rad/s that the bias moves in a second.
        rotations: (count, 3, 3) from each body's frame to the world's. NaN until the tracker has seen that body.
        biases: (count, 3) estimated biases, in rad/s.
    """

    count: int = 1
    sight: float = 0.02
    noise: float = 3e-4
    slip: float = 0.004
    bias: float = 0.005
    wander: float = 2e-5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(f"the filter's {name}", value)
        self.rotations = np.full((self.count, 3, 3), np.nan)
        self.biases = np.zeros((self.count, 3))
        self._covariances = np.tile(np.diag([self.sight**2] * 3 + [self.bias**2] * 3), (self.count, 1, 1))
        self._last_readings = np.full((self.count, 3), np.nan)

    def update(self, rates: Array, dt: float, seen: Array | None = None) -> Array:
        """Propagate with the gyroscopes, and correct with the tracker.

        Args:
            rates: (count, 3) angular velocities that the gyroscopes read, in rad/s in their bodies' frames.
            dt: Seconds since the last readings.
            seen: (count, 3, 3) rotations that the tracker measured just then, with NaN for a body that it did not see.

        Returns:
            A copy of `rotations`.
        """
        rates = np.array(rates, float).reshape(-1, 3)
        shape = self.rotations.shape
        seen = np.full(shape, np.nan) if seen is None else np.array(seen, float).reshape(-1, 3, 3)
        if len(rates) != self.count or seen.shape != shape or not np.isfinite(rates).all() or not dt >= 0:
            raise InputError(f"give {self.count} finite rates of three axes, a time step, and as many 3 x 3 rotations")
        state = _State(self.rotations, self.biases, self._covariances, self._last_readings)
        noise = _Noise(self.sight, self.noise, self.slip, self.wander)
        _step(state, noise, rates, seen, float(dt))
        return self.rotations.copy()


@kernel
def _exp_map(rotation_vector: Array) -> Array:
    """The rotation matrix, by Rodrigues' formula."""
    x, y, z = rotation_vector
    angle = np.sqrt((rotation_vector**2).sum()) + 1e-12
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) / angle
    return np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * skew @ skew


@kernel
def _log_map(matrix: Array) -> Array:
    """The rotation vector."""
    axis = np.array([matrix[2, 1] - matrix[1, 2], matrix[0, 2] - matrix[2, 0], matrix[1, 0] - matrix[0, 1]]) / 2
    sine = np.sqrt((axis**2).sum()) + 1e-12
    cosine = (np.trace(matrix) - 1) / 2
    return axis * np.arctan2(sine, cosine) / sine


@kernel
def _step(state: _State, noise: _Noise, readings: Array, measured: Array, dt: float) -> None:
    for i in range(len(readings)):
        last_reading = state.last_readings[i]
        mean_reading = readings[i] if np.isnan(last_reading[0]) else (readings[i] + last_reading) / 2
        angular_velocity = mean_reading - state.biases[i]
        state.last_readings[i] = readings[i]
        visible = not np.isnan(measured[i]).any()
        if np.isnan(state.rotations[i, 0, 0]):
            if visible:
                state.rotations[i] = measured[i]
            continue

        # Predict.
        increment = _exp_map(angular_velocity * dt)
        transition = np.eye(6)
        transition[:3, :3] = increment.T
        transition[:3, 3:] = -dt * np.eye(3)
        rotation = state.rotations[i] @ increment
        covariance = transition @ state.covariances[i] @ transition.T
        for k in range(3):
            covariance[k, k] += (noise.gyroscope**2 + noise.scale_factor**2 * (angular_velocity**2).sum()) * dt
            covariance[3 + k, 3 + k] += noise.bias_walk**2 * dt

        # Correct. The copies are contiguous, which numba's matrix product needs to be fast.
        if visible:
            innovation = _log_map(rotation.T @ measured[i])
            innovation_covariance = covariance[:3, :3] + noise.tracker**2 * np.eye(3)
            kalman_gain = covariance[:, :3].copy() @ np.linalg.inv(innovation_covariance)
            correction = kalman_gain @ innovation
            rotation = rotation @ _exp_map(correction[:3])
            state.biases[i] += correction[3:]
            covariance = covariance - kalman_gain @ covariance[:3].copy()
        state.rotations[i] = rotation
        state.covariances[i] = (covariance + covariance.T) / 2
