"""A regular lattice of nodes, as the finite-volume models share it."""

from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array, Vector, inlined
from polysense.core.errors import PolysenseError
from polysense.core.processes import one_thread
from polysense.core.vectors import add_scaled


class Lattice(NamedTuple):
    """Nodes at `origin + step * (i, j, k)`. A node's flat index runs fastest along z.

    Attributes:
        origin: (3,) in metres, in the domain's frame.
        step: Metres between neighbours.
        counts: (3,) nodes along each axis.
    """

    origin: Array
    step: float
    counts: Array


@inlined
def locate_cell(lattice: Lattice, point: Vector) -> tuple[int, Vector]:
    """Find the cell that holds a point, or else the nearest.

    Args:
        lattice: The nodes.
        point: In metres.

    Returns:
        The flat index of the cell's first node, and the fraction of the way through the cell along each axis.
    """
    origin, step, counts = lattice
    x = min(max((point[0] - origin[0]) / step, 0.0), counts[0] - 1.000001)
    y = min(max((point[1] - origin[1]) / step, 0.0), counts[1] - 1.000001)
    z = min(max((point[2] - origin[2]) / step, 0.0), counts[2] - 1.000001)
    return (int(x) * counts[1] + int(y)) * counts[2] + int(z), (x - int(x), y - int(y), z - int(z))


@inlined
def weigh_corner(lattice: Lattice, first_node: int, fractions: Vector, corner: int) -> tuple[int, float]:
    """Give one of a cell's eight nodes, by its flat index, and its trilinear weight.

    Args:
        lattice: The nodes.
        first_node, fractions: From `locate_cell`.
        corner: From 0 to 7. Its bits, highest first, are its side along x, y and z.
    """
    i = corner >> 2
    j = corner >> 1 & 1
    k = corner & 1
    x, y, z = fractions
    weight = (x if i else 1 - x) * (y if j else 1 - y) * (z if k else 1 - z)
    return first_node + (i * lattice.counts[1] + j) * lattice.counts[2] + k, weight


@inlined
def locate_node(lattice: Lattice, node: int) -> Vector:
    """Give a node's position, in metres.

    Args:
        lattice: The nodes.
        node: Its flat index.
    """
    column, k = divmod(node, lattice.counts[2])
    i, j = divmod(column, lattice.counts[1])
    return add_scaled(lattice.origin, (i, j, k), lattice.step)


def find_node_range(lattice: Lattice, points: Array) -> Array:
    """Find the nodes whose edges may cross the bounding box of some points.

    Args:
        lattice: The nodes.
        points: (n, 3) in metres.

    Returns:
        (2, 3): along each axis, the first index and the one after the last.
    """
    indices = (points - lattice.origin) / lattice.step
    return np.array([indices.min(0) - 1.5, indices.max(0) + 2]).astype(int).clip(0, lattice.counts)


def solve_symmetric(matrix: Any, load: Array, description: str, **options: Any) -> Array:
    """Solve a positive definite system by conjugate gradients.

    Args:
        matrix: A sparse matrix or a linear operator, (n, n).
        load: The right-hand side, (n,).
        description: What is solved for, for the error's message.
        **options: Those of `scipy.sparse.linalg.cg`.

    Raises:
        PolysenseError: If it does not converge.
    """
    from scipy.sparse.linalg import cg

    with one_thread():
        solution, failed = cg(matrix, load, **options)
    if failed:
        raise PolysenseError(f"{description} did not converge")
    return solution
