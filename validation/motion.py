"""The gyroscope, beside a real one at rest. `python -m validation.motion` prints the fit that it ships with."""

import numpy as np
from scipy import optimize

from polysense import Gyroscope, Scene, World
from polysense.sim.sensors.sensor import SimulatedSource
from validation import recordings, theory
from validation.bench import STAND

SPANS = np.unique(np.geomspace(1, 1100, 14).astype(int))  # up to a tenth of the still part
TAUS = SPANS / recordings.IMU_RATE
FITTED_ON, HELD_OUT = 2, 7


def recorded_deviation(recording: int) -> np.ndarray:
    return theory.allan_deviation(recordings.still_gyroscope(recording), SPANS)


def simulated_still(seconds: float, gyroscope: Gyroscope | None = None, seed: int = 0) -> np.ndarray:
    """A gyroscope on a stand, at the recording's rate."""
    gyroscope, block = gyroscope or Gyroscope("stand", rate=recordings.IMU_RATE), 100
    world = World(Scene(STAND, ()), "mujoco", recordings.IMU_RATE / block, seed=seed)
    source = SimulatedSource(gyroscope, gyroscope.spec("gyro", STAND, recordings.IMU_RATE), world)
    return np.concatenate([source.read(tick / world.rate).value for tick in range(1, int(seconds * world.rate))])


def fit() -> dict[str, float]:
    variance = recorded_deviation(FITTED_ON) ** 2

    def solved(lasting: float) -> tuple[np.ndarray, float]:
        terms = np.column_stack([1 / TAUS, theory.markov_allan_variance(TAUS, lasting)])
        return optimize.nnls(terms / variance[:, None], np.ones(len(TAUS)))

    lasting = min(np.geomspace(0.01, 100, 41), key=lambda each: solved(each)[1])
    white, drift = np.sqrt(solved(lasting)[0])
    bias = np.sqrt(np.mean(recordings.still_gyroscope(FITTED_ON).mean(0) ** 2))
    return {"noise_density": white, "offset_spread": bias, "drift": drift, "drift_time": lasting}


if __name__ == "__main__":
    print({name: float(f"{value:.3g}") for name, value in fit().items()})
