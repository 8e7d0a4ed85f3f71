"""Procedural noise, for colours and for displacing surfaces."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from polysense.assets.primitives import ColourField
from polysense.core.arrays import Array, Vector

WAVES = 12  # plane waves in one noise field


def smooth_noise(rng: Generator, wavelength: Vector | float) -> Callable[[Array], Array]:
    """Draw a smooth noise field of unit variance, as a sum of random plane waves.

    Args:
        rng: Draws the waves.
        wavelength: The typical wavelength, or one for each axis, in the points' units.

    Returns:
        A function from points (n, 3) to values (n,).
    """
    wave_vectors = rng.normal(size=(3, WAVES)) * 2 * np.pi / np.sqrt(3)
    phases = rng.uniform(0, 2 * np.pi, WAVES)
    return lambda points: np.sin(points / wavelength @ wave_vectors + phases).sum(1) / np.sqrt(WAVES / 2)


def mottled_paint(rng: Generator, colour: Vector, wavelength: Vector | float, contrast: float) -> ColourField:
    """Draw a paint whose brightness varies smoothly from place to place.

    Args:
        rng: Draws the pattern.
        colour: The mean sRGB colour, from 0 to 1.
        wavelength: As in `smooth_noise`.
        contrast: The standard deviation of the relative brightness.
    """
    pattern = smooth_noise(rng, wavelength)
    return lambda points: np.outer(1 + contrast * pattern(points), colour)
