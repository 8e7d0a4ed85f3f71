"""Textbook results, written without any of the simulator's code."""

import numpy as np
from scipy import optimize, special


def hertz_radius(force: float, radius: float, modulus: float) -> float:
    return (3 * force * radius / (4 * modulus)) ** (1 / 3)


def layer_contact(
    a: float, radius: float, thickness: float, youngs: float, poisson: float, sphere: float
) -> tuple[float, float]:
    """Force, and the layer's own indentation, when a sphere of contact modulus `sphere` leaves a print of radius
    `a` on a layer bonded to a rigid base. Exact linear elasticity: pressure is a series in (1 - r² / a²), and
    displacement follows from the layer's Hankel transform."""
    orders, rings = np.arange(7) + 0.5, np.sin(np.linspace(0, np.pi / 2, 24))
    k = (np.arange(20_000) + 0.5) * 0.02  # wavenumber x a
    u, kappa = np.minimum(k * thickness / a, 30), 3 - 4 * poisson
    layer = (2 * kappa * np.sinh(2 * u) - 4 * u) / (2 * kappa * np.cosh(2 * u) + 1 + kappa**2 + 4 * u**2)
    layer *= (1 - poisson**2) / youngs
    spectra = np.array([2**n * special.gamma(n + 1) * special.jv(n + 1, k) / k ** (n + 1) for n in orders])
    sinks = 2 * a * 0.02 * special.j0(np.outer(rings, k)) @ (spectra * (layer + 1 / sphere)).T
    weights = np.linalg.lstsq(sinks[0] - sinks, (rings * a) ** 2 / (2 * radius), rcond=1e-9)[0]
    return float(weights @ (np.pi * a**2 / (orders + 1))), float(2 * a * 0.02 * (weights @ spectra) @ layer)


def layer_radius(force: float, radius: float, *layer_and_sphere: float) -> float:
    return optimize.brentq(lambda a: layer_contact(a, radius, *layer_and_sphere)[0] - force, 1e-5, radius, rtol=1e-3)


def free_beam(length: float, thickness: float, youngs: float, density: float) -> np.ndarray:
    """Euler and Bernoulli's first three bending frequencies, in Hz."""
    return (
        np.array([4.730, 7.853, 10.996]) ** 2 / (2 * np.pi * length**2) * thickness * np.sqrt(youngs / (12 * density))
    )


def ring_mode(radius: float, thickness: float, youngs: float, density: float, poisson: float) -> float:
    """A long thin tube's oval mode, in Hz."""
    return 6 / np.sqrt(5) * thickness / (2 * np.pi * radius**2) * np.sqrt(youngs / (12 * density * (1 - poisson**2)))


def allan_deviation(samples: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Overlapping Allan deviation at each span of samples, pooled over the columns."""
    sums = np.cumsum(samples, axis=0, dtype=float)
    return np.array([np.sqrt(np.mean((sums[2 * m :] - 2 * sums[m:-m] + sums[: -2 * m]) ** 2) / 2) / m for m in spans])


def markov_allan_variance(taus: np.ndarray, lasting: float) -> np.ndarray:
    """Of a first-order Markov process with unit variance and this correlation time."""
    x = taus / lasting
    return (2 * x - 3 + 4 * np.exp(-x) - np.exp(-2 * x)) / x**2
