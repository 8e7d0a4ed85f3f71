"""Smooth random patterns, for paint and for lumps."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from polysense.core.arrays import Array, Vector


def waves(rng: Generator, wavelength: Vector | float) -> Callable[[Array], Array]:
    """Smooth noise of unit variance over space."""
    directions, phases = rng.normal(size=(3, 12)) * 2 * np.pi / np.sqrt(3), rng.uniform(0, 2 * np.pi, 12)
    return lambda points: np.sin(points / wavelength @ directions + phases).sum(1) / np.sqrt(6)


def mottled(rng: Generator, colour: Vector, wavelength: Vector | float, depth: float) -> Callable[[Array], Array]:
    pattern = waves(rng, wavelength)
    return lambda points: np.outer(1 + depth * pattern(points), colour)
