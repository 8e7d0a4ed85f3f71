"""Mass properties of meshes at uniform density."""

from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.remeshing import face_areas
from polysense.core.arrays import Array


class Inertial(NamedTuple):
    """Mass properties that do not depend on density, in the units and frame of the geometry.

    Attributes:
        amount: The volume of a solid, or the area of a surface. Zero where only the mass distribution is known.
        centre: (3,) the centre of mass.
        gyration: (3, 3) the inertia tensor about the centre of mass, per unit mass.
    """

    amount: float
    centre: Array
    gyration: Array

    def principal(self, mass: float) -> tuple[Array, Array]:
        """Diagonalise the inertia tensor.

        Args:
            mass: In kg.

        Returns:
            The inertial frame (4, 4), which is at the centre of mass and along the principal axes, and the principal
            moments of inertia (3,) in ascending order.
        """
        moments, axes = np.linalg.eigh(self.gyration * mass)
        frame = np.eye(4)
        frame[:3, :3] = axes * np.sign(np.linalg.det(axes))  # right-handed
        frame[:3, 3] = self.centre
        return frame, moments


def integrate_solid(vertices: Array, faces: Array) -> Inertial:
    """Compute the mass properties of the solid inside a mesh, from signed tetrahedra between its faces and the origin.

    Args:
        vertices: (n, 3).
        faces: (m, 3), watertight and consistently wound.
    """
    triangles = vertices[faces]
    return _sum_simplices(np.linalg.det(triangles) / 6, triangles, vertex_count=4)


def integrate_surface(vertices: Array, faces: Array) -> Inertial:
    """Compute the mass properties of a mesh as a thin shell.

    Args:
        vertices: (n, 3).
        faces: (m, 3), open or closed.
    """
    return _sum_simplices(face_areas(vertices, faces), vertices[faces], vertex_count=3)


def integrate_voxels(centres: Array, side: float) -> Inertial:
    """Compute the mass properties of equal cubes.

    Args:
        centres: (n, 3).
        side: Each cube's side length.
    """
    second_moments = np.einsum("ni,nj->nij", centres, centres) + np.eye(3) * side**2 / 12
    return _sum_elements(np.full(len(centres), side**3), centres, second_moments)


def _sum_simplices(measures: Array, vertices: Array, vertex_count: int) -> Inertial:
    """Sum triangles or tetrahedra. A vertex at the origin adds nothing, so it may be left out of `vertices`."""
    vertex_sums = vertices.sum(1)
    products = np.einsum("nci,ncj->nij", vertices, vertices) + np.einsum("ni,nj->nij", vertex_sums, vertex_sums)
    return _sum_elements(measures, vertex_sums / vertex_count, products / (vertex_count * (vertex_count + 1)))


def _sum_elements(measures: Array, centroids: Array, second_moments: Array) -> Inertial:
    """Sum elements, given each one's signed volume or area (n,), mean of x (n, 3) and mean of x xᵀ (n, 3, 3)."""
    total = measures.sum()
    centre = measures @ centroids / total
    covariance = np.einsum("n,nij->ij", measures, second_moments) / total - np.outer(centre, centre)
    return Inertial(abs(float(total)), centre, np.trace(covariance) * np.eye(3) - covariance)
