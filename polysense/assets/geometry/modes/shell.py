"""Modes of a thin wall: flat triangles that stretch (constant strain) and bend (Morley).

The unknowns are each vertex's displacement and each edge's turn about itself, so folds keep their angle.
It holds while the wall is thin beside its curvature. Irregular triangles on a very thin wall (radius over
thickness in the hundreds) come out too stiff.
"""

import numpy as np

from polysense.assets.geometry.modes.eigen import Modes, assembled, lowest_modes
from polysense.assets.geometry.remeshing import area_vectors, drop_unused_vertices, find_edges, refine, simplify
from polysense.core.arrays import Array

MOST_FACES = 6000
EDGES_ACROSS = 22  # the longest edge is the square root of the area over this


def outer_wall(vertices: Array, faces: Array, thickness: float) -> tuple[Array, Array]:
    """The wall as one sheet: where the mesh draws both its sides, the side nearer the middle is dropped."""
    import point_cloud_utils as pcu
    from scipy import sparse

    vectors = area_vectors(vertices, faces)
    areas = np.linalg.norm(vectors, axis=1)
    normals, centres = vectors / np.maximum(areas, 1e-30)[:, None], vertices[faces].mean(1)
    middle = areas @ centres / areas.sum()
    behind = pcu.closest_points_on_mesh(centres - normals * thickness, vertices, faces)[1]
    doubled = np.einsum("ni,ni->n", normals, normals[behind]) < -0.7
    facing_out = np.einsum("ni,ni->n", normals, centres - middle) + 1e-9 * normals @ [1.0, 2.0, 3.0]
    keep = (areas > 1e-10 * areas.sum()) & ~(doubled & (facing_out < facing_out[behind]))
    faces, areas = faces[keep], areas[keep]
    # Loose scraps would each add rigid motions of their own, so keep the main piece.
    on_edge = sparse.csr_matrix((np.ones(faces.size), (np.arange(faces.size) // 3, find_edges(faces)[1].ravel())))
    piece = sparse.csgraph.connected_components(on_edge @ on_edge.T, directed=False)[1]
    return drop_unused_vertices(vertices, faces[piece == np.bincount(piece, areas).argmax()])


def _energy(strains: Array, poisson: float) -> Array:
    """Plane-stress stiffness from strain tensors (n, unknowns, 3, 3) that lie in their triangle's plane."""
    traces = np.einsum("nkii->nk", strains)
    flat = strains.reshape(*strains.shape[:2], 9)
    squares = (1 - poisson) * flat @ flat.transpose(0, 2, 1) + poisson * traces[:, :, None] * traces[:, None]
    return squares / (1 - poisson**2)


def shell_modes(vertices: Array, faces: Array, poisson: float, thickness: float) -> Modes:
    """The lowest modes of a wall of `thickness` that follows a mesh."""
    from scipy import sparse

    vertices, faces = outer_wall(*simplify(vertices, faces, MOST_FACES), thickness)
    total = np.linalg.norm(area_vectors(vertices, faces), axis=1).sum()
    vertices, faces = refine(vertices, faces, np.sqrt(total) / EDGES_ACROSS)
    vectors = area_vectors(vertices, faces)
    areas = np.linalg.norm(vectors, axis=1)
    normals = vectors / areas[:, None]
    starts, ends = np.roll(faces, -1, axis=1), np.roll(faces, -2, axis=1)
    outward = np.cross(vertices[ends] - vertices[starts], normals[:, None])  # as long as the edge
    slopes = -outward / (2 * areas[:, None, None])  # of each corner's hat function
    lengths = np.linalg.norm(outward, axis=2)
    outward /= lengths[..., None]

    in_plane = np.eye(3) - normals[:, :, None] * normals[:, None]
    gradient = np.einsum("nci,nkj->nckij", slopes, in_plane).reshape(-1, 9, 3, 3)
    stretch = np.concatenate([(gradient + gradient.swapaxes(2, 3)) / 2, np.zeros((len(faces), 3, 3, 3))], 1)
    # Curvature comes from each edge's turn, less the turn of the flat triangle itself.
    by_edge = np.einsum("ne,nei,nej->neij", lengths / areas[:, None], outward, outward)
    by_corner = -np.einsum("nck,nek,neij,nl->nclij", slopes, outward, by_edge, normals, optimize=True)
    sense = np.where(starts < ends, 1.0, -1.0)[..., None, None]
    bend = np.concatenate([by_corner.reshape(-1, 9, 3, 3), sense * by_edge], axis=1)

    edges, opposite = find_edges(faces)
    moves = (3 * faces[:, :, None] + np.arange(3)).reshape(-1, 9)
    elements = thickness * _energy(stretch, poisson) + thickness**3 / 12 * _energy(bend, poisson)
    stiffness = assembled(areas[:, None, None] * elements, np.hstack([moves, vertices.size + opposite]))
    masses = np.bincount(faces.ravel(), np.repeat(areas, 3)) * thickness / 3
    turning = np.full(len(edges), masses.mean() * thickness**2 / 36)
    mass = sparse.diags(np.concatenate([np.repeat(masses, 3), turning])).tocsc()
    return lowest_modes(stiffness, mass, vertices, guess=5 * thickness / total)
