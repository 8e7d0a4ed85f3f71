"""How matter is spread in a shape, at unit density."""

from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.remeshing import area_vectors
from polysense.core.arrays import Array


class Inertial(NamedTuple):
    """An amount of matter: its volume (or a sheet's area), its centre, and its inertia per unit mass."""

    amount: float
    centre: Array
    gyration: Array

    def principal(self, mass: float) -> tuple[Array, Array]:
        """The frame at its centre, along its principal axes, and its moments about them."""
        moments, axes = np.linalg.eigh(self.gyration * mass)
        frame = np.eye(4)
        frame[:3, :3], frame[:3, 3] = axes * np.sign(np.linalg.det(axes)), self.centre
        return frame, moments


def _bulk(weights: Array, means: Array, squares: Array) -> Inertial:
    amount = weights.sum()
    centre = weights @ means / amount
    spread = np.einsum("n,nij->ij", weights, squares) / amount - np.outer(centre, centre)
    return Inertial(abs(float(amount)), centre, np.trace(spread) * np.eye(3) - spread)


def _simplices(weights: Array, corners: Array, count: int) -> Inertial:
    """Simplices of `count` corners each; corners at the origin may be left out of `corners`."""
    total = corners.sum(1)
    squares = np.einsum("nci,ncj->nij", corners, corners) + np.einsum("ni,nj->nij", total, total)
    return _bulk(weights, total / count, squares / (count * (count + 1)))


def enclosed(vertices: Array, faces: Array) -> Inertial:
    """The solid inside a closed mesh."""
    corners = vertices[faces]
    return _simplices(np.linalg.det(corners) / 6, corners, 4)


def sheet(vertices: Array, faces: Array) -> Inertial:
    """The mesh as a thin wall."""
    return _simplices(np.linalg.norm(area_vectors(vertices, faces), axis=1), vertices[faces], 3)


def cubes(centres: Array, side: float) -> Inertial:
    """Equal cubes."""
    squares = np.einsum("ni,nj->nij", centres, centres) + np.eye(3) * side**2 / 12
    return _bulk(np.full(len(centres), side**3), centres, squares)
