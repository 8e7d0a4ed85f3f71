"""Modes of a solid, on a grid of bricks fitted to its box.

Each brick has Wilson's incompatible modes, so that it bends truly even where the solid is one brick thick,
and is weighted by how much of it the solid fills. Features finer than a brick (about a tenth of the
size) are smeared: a thin-walled object needs a wall thickness, and `shell_modes`.
"""

import numpy as np

from polysense.assets.geometry.modes.eigen import Modes, assembled, lowest_modes
from polysense.assets.geometry.remeshing import contains_points, make_grid
from polysense.core.arrays import Array
from polysense.core.transforms import CORNERS, transform_points

BRICKS = 700
MOST_IN_BOX = 20_000
PROBES = 3  # along each side of a brick, to find its fill


def _brick(sides: Array, poisson: float) -> tuple[Array, Array]:
    """Stiffness and mass of one brick, 24 x 24."""
    shear = 1 / (2 * (1 + poisson))
    lame = 2 * shear * poisson / (1 - 2 * poisson)
    signs = 2.0 * CORNERS - 1
    weight = sides.prod() / 8
    stiffness, mass = np.zeros((11, 3, 11, 3)), np.zeros((8, 8))
    for point in signs / np.sqrt(3):
        factors = (1 + signs * point) / 2
        values = factors.prod(1)
        slopes = np.concatenate([values[:, None] / factors * signs / 2, np.diag(-2 * point)]) * 2 / sides
        products = np.einsum("ai,bj->aibj", slopes, slopes)
        dots = np.einsum("ab,ij->aibj", slopes @ slopes.T, np.eye(3))
        stiffness += weight * (lame * products + shear * (products.transpose(0, 3, 2, 1) + dots))
        mass += weight * np.outer(values, values)
    full = stiffness.reshape(33, 33)
    condensed = full[:24, :24] - full[:24, 24:] @ np.linalg.solve(full[24:, 24:], full[24:, :24])
    return condensed, np.kron(mass, np.eye(3))


def solid_modes(vertices: Array, faces: Array, poisson: float, volume: float) -> Modes:
    """The lowest modes of the solid that a mesh encloses."""
    from scipy import ndimage
    from trimesh.bounds import oriented_bounds

    to_box, extents = oriented_bounds(vertices)
    from_box = np.linalg.inv(to_box)
    side = np.cbrt(max(volume / BRICKS, extents.prod() / MOST_IN_BOX))
    counts = np.maximum(np.round(extents / side), 1).astype(int)
    sides = extents / counts
    probes = make_grid((sides / PROBES - extents) / 2, sides / PROBES, counts * PROBES)
    within = contains_points(vertices, faces, transform_points(from_box, probes))
    fill = within.reshape(counts[0], PROBES, counts[1], PROBES, counts[2], PROBES).mean((1, 3, 5))
    # Bricks that hang on by an edge or not at all would swing freely, so keep the main piece.
    pieces = ndimage.label(fill > 0)[0]
    cells = np.argwhere(pieces == np.bincount(pieces.ravel(), fill.ravel()).argmax())
    grid_points, corners = np.unique((cells[:, None] + CORNERS).reshape(-1, 3), axis=0, return_inverse=True)
    unknowns = (3 * corners.reshape(-1, 8, 1) + np.arange(3)).reshape(-1, 24)
    weights = fill[tuple(cells.T)][:, None, None]
    stiffness, mass = (assembled(weights * matrix, unknowns) for matrix in _brick(sides, poisson))
    nodes = transform_points(from_box, grid_points * sides - extents / 2)
    modes = lowest_modes(stiffness, mass, nodes, guess=extents.min() / extents.max() ** 2)
    return modes._replace(shapes=from_box[:3, :3].astype(np.float32) @ modes.shapes)
