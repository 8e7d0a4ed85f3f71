"""From element matrices to the lowest modes: K u = w² M u."""

from typing import Any, NamedTuple

import numpy as np

from polysense.assets.geometry.remeshing import cluster_points
from polysense.core.arrays import Array

MODES = 32
MOST_NODES = 1500  # at which the shapes are kept
RIGID = 6  # a free body's motions that strain nothing


class Modes(NamedTuple):
    """Modes at unit modulus and density. At scale s, multiply `frequencies` by sqrt(E / density) / s and
    `shapes` by 1 / sqrt(density * s³)."""

    frequencies: Array  # (MODES,) rad/s
    nodes: Array  # (n, 3)
    shapes: Array  # (n, 3, MODES): displacement, for a modal mass of one


def assembled(elements: Array, unknowns: Array) -> Any:
    """The sparse sum of element matrices (n, k, k) whose rows and columns are `unknowns` (n, k)."""
    from scipy import sparse

    width = unknowns.shape[1]
    rows, columns = np.repeat(unknowns, width, axis=1), np.tile(unknowns, width)
    return sparse.csc_matrix((elements.ravel(), (rows.ravel(), columns.ravel())))


def lowest_modes(stiffness: Any, mass: Any, nodes: Array, guess: float) -> Modes:
    """The first unknowns are x, y and z of each node. `guess` is roughly the lowest frequency."""
    from scipy.sparse import linalg

    shift = -(guess**2)
    factors = linalg.splu(
        (stiffness - shift * mass).tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0.0,
        options={"SymmetricMode": True},
    )
    squares, vectors = linalg.eigsh(
        stiffness,
        MODES + RIGID,
        mass,
        sigma=shift,
        OPinv=linalg.LinearOperator(stiffness.shape, factors.solve, dtype=float),
        v0=np.random.default_rng(0).standard_normal(stiffness.shape[0]),
        tol=1e-7,
    )
    # Lanczos may find only some of the rigid motions, since they share one eigenvalue: tell them by size.
    order = np.argsort(squares)
    order = order[min(int((squares < 1e-8 * squares.max()).sum()), RIGID) :][:MODES]
    kept = cluster_points(nodes, -(-len(nodes) // MOST_NODES))[:, 0]
    shapes = vectors[: nodes.size, order].reshape(len(nodes), 3, MODES)[kept]
    return Modes(np.sqrt(np.abs(squares[order])), nodes[kept], np.ascontiguousarray(shapes, dtype=np.float32))
