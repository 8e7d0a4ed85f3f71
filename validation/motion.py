"""The gyroscope, beside a real one at rest. `python -m validation.motion` prints the fit that it ships with."""

import numpy as np
from scipy import optimize

from polysense import Gyroscope, Scene, World
from polysense.sim.sensors.sensor import SimulatedSource
from validation import recordings, theory
from validation.bench import STAND

SPANS = np.unique(np.geomspace(1, 1100, 14).astype(int))  # samples, up to a tenth of the still part
TAUS = SPANS / recordings.IMU_RATE  # the same averaging times, in s
FITTED_ON = 2  # a recording's number in BROAD
HELD_OUT = 7
SAMPLES_PER_STEP = 100


def read_allan_deviation(recording: int) -> np.ndarray:
    """A real gyroscope's Allan deviation at `TAUS`, in rad/s.

    Args:
        recording: Its number in BROAD.
    """
    return theory.allan_deviation(recordings.still_gyroscope(recording), SPANS)


def simulate_still_gyroscope(seconds: float, gyroscope: Gyroscope | None = None, seed: int = 0) -> np.ndarray:
    """Simulate a gyroscope at rest.

    Args:
        seconds: For how long.
        gyroscope: One on `stand`. By default it has the shipped noise.
        seed: Of the noise.

    Returns:
        (samples, 3) rad/s, at the recordings' rate.
    """
    gyroscope = gyroscope or Gyroscope("stand", rate=recordings.IMU_RATE)
    world = World(Scene(STAND, ()), "mujoco", recordings.IMU_RATE / SAMPLES_PER_STEP, seed=seed)
    source = SimulatedSource(gyroscope, gyroscope.spec("gyro", STAND, recordings.IMU_RATE), world)
    return np.concatenate([source.read(tick / world.rate).value for tick in range(1, int(seconds * world.rate))])


def fit_gyroscope() -> dict[str, float]:
    """Fit white noise and a Gauss-Markov drift to the Allan variance of recording `FITTED_ON`.

    Returns:
        `noise_density` in rad/s/√Hz, `offset_spread` and `drift` in rad/s, and `drift_time` in s.
    """
    variance = read_allan_deviation(FITTED_ON) ** 2

    def fit_variances(drift_time: float) -> tuple[np.ndarray, float]:
        """The two terms' weights, and the norm of the relative residuals."""
        terms = np.column_stack([1 / TAUS, theory.markov_allan_variance(TAUS, drift_time)])
        return optimize.nnls(terms / variance[:, None], np.ones(len(TAUS)))

    drift_time = min(np.geomspace(0.01, 100, 41), key=lambda candidate: fit_variances(candidate)[1])
    noise_density, drift = np.sqrt(fit_variances(drift_time)[0])
    biases = recordings.still_gyroscope(FITTED_ON).mean(axis=0)
    offset_spread = np.sqrt(np.mean(biases**2))
    return {"noise_density": noise_density, "offset_spread": offset_spread, "drift": drift, "drift_time": drift_time}


if __name__ == "__main__":
    print({name: float(f"{value:.3g}") for name, value in fit_gyroscope().items()})
