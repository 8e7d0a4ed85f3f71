"""Lens distortion, by the Brown-Conrady model. Its coefficients are in OpenCV's order: k1, k2, p1, p2 and any k3.

A ray is (x / z, y / z) in the camera's frame.
"""

from functools import lru_cache

import numpy as np

from polysense.core.arrays import Array
from polysense.core.images import remap
from polysense.sim.sensors.vision.renderer import Pinhole

MAX_ITERATIONS = 50
TOLERANCE = 1e-4  # pixels


def trace_pixels(lens: Pinhole, distortion: tuple[float, ...]) -> Array:
    """Find the ray that each pixel of a distorted image sees, by fixed-point iteration whose step halves if it errs.

    Args:
        lens: The camera's intrinsics.
        distortion: Its coefficients.

    Returns:
        (height, width, 2) rays. A pixel that the model sends no ray to gets the last guess, or its pinhole's ray.
    """
    distorted = _list_pinhole_rays(lens)
    rays = distorted.copy()
    pending = np.arange(rays.shape[1])
    steps = np.ones(len(pending))
    last_errors = np.full(len(pending), np.inf)
    for _ in range(MAX_ITERATIONS):
        guesses = rays.take(pending, 1)
        targets = distorted.take(pending, 1)
        radial, tangential = _evaluate_model(guesses, distortion)
        folded = radial <= 0
        proposals = guesses + steps * ((targets - tangential) / np.where(folded, 1, radial) - guesses)
        errors = lens.focal * np.linalg.norm(_distort_rays(proposals, distortion) - targets, axis=0)
        worse = errors > last_errors
        rays[:, pending] = np.where(folded, targets, np.where(worse, guesses, proposals))
        unfinished = ~folded & (errors >= TOLERANCE)
        if not unfinished.any():
            break
        pending = pending[unfinished]
        steps = np.where(worse, steps / 2, steps)[unfinished]
        last_errors = errors[unfinished]
    return rays.T.reshape(lens.height, lens.width, 2)


def undistort_image(image: Array, lens: Pinhole, distortion: tuple[float, ...]) -> Array:
    """Resample an image to what a pinhole with the same intrinsics would see.

    Args:
        image: (height, width) or (height, width, channels).
        lens: The camera's intrinsics.
        distortion: Its coefficients.

    Returns:
        An image of the same shape, which is 0 where the real lens does not see.
    """
    return remap(image, _map_undistortion(lens, distortion))


@lru_cache(maxsize=8)
def _map_undistortion(lens: Pinhole, distortion: tuple[float, ...]) -> Array:
    """Return (height, width, 2): where each of a pinhole's pixels lies in the distorted image."""
    pixels = _distort_rays(_list_pinhole_rays(lens), distortion).T * lens.focal + (lens.cx, lens.cy)
    return np.ascontiguousarray(pixels.reshape(lens.height, lens.width, 2), np.float32)


def _list_pinhole_rays(lens: Pinhole) -> Array:
    """Return (2, pixels), row by row."""
    rows, columns = np.indices((lens.height, lens.width)).reshape(2, -1)
    return np.array([columns - lens.cx, rows - lens.cy]) / lens.focal


def _distort_rays(rays: Array, distortion: tuple[float, ...]) -> Array:
    radial, tangential = _evaluate_model(rays, distortion)
    return rays * radial + tangential


def _evaluate_model(rays: Array, distortion: tuple[float, ...]) -> tuple[Array, Array]:
    """Return the radial factor (n,) and the tangential shift (2, n) that distort rays (2, n)."""
    k1, k2, p1, p2, k3 = (*distortion, 0.0)[:5]
    x, y = rays
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    shift_x = 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    shift_y = 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return radial, np.array([shift_x, shift_y])
