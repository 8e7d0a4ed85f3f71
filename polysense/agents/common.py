"""What the scripted agents share."""

import numpy as np

from polysense.core.arrays import Array
from polysense.sim.sensors.tactile import Skin

NOISE_FLOOR = 1.5  # kPa


class Gauge:
    """From a skin's pressures to the newtons on each of its patches."""

    def __init__(self, skin: Skin) -> None:
        self.areas = 1000 * np.array([patch.cell_areas.ravel() for patch in skin.patches])

    def __call__(self, pressures: Array) -> Array:
        cells = pressures.reshape(self.areas.shape)
        return (cells * (cells > NOISE_FLOOR) * self.areas).sum(1)


def progress(seconds: float, dt: float, fewest: int = 1) -> Array:
    """(steps, 1): the share of a move that is done after each step."""
    steps = max(round(seconds / dt), fewest)
    return np.arange(1, steps + 1)[:, None] / steps


def smoothed(shares: Array) -> Array:
    """From 0 to 1 as `shares` are, but starting and ending at rest."""
    held = shares.clip(0, 1)
    return held * held * (3 - 2 * held)
