"""Modes of a solid, from a voxel grid of hexahedral elements that is fitted to its oriented bounding box.

Each element has Wilson's incompatible modes, so that it bends without shear locking even where the solid is one
element thick, and is weighted by the fraction of it that the solid fills. Features finer than an element (about a
tenth of the size) are smeared: a thin-walled object needs a wall thickness, and `compute_shell_modes`. Of
several pieces that do not touch, only the largest rings.
"""

import numpy as np

from polysense.assets.geometry.modes.eigen import Modes, assemble_matrix, solve_lowest_modes
from polysense.assets.geometry.modes.shell import compute_shell_modes
from polysense.assets.geometry.remeshing import contains_points, drop_unused_vertices, face_areas, make_grid
from polysense.core.arrays import Array
from polysense.core.transforms import CORNERS, transform_points

ELEMENTS = 700  # roughly, in the solid's volume
MAX_ELEMENTS = 2100
MIN_ELEMENTS = 30  # fewer cannot carry the modes that are kept
MAX_VOXELS = 20_000  # in the whole box, filled or not
SAMPLES = 3  # along each side of a voxel, to find its fill fraction
NODAL_DOFS = 24  # of one element: x, y and z of its eight nodes


def compute_solid_modes(vertices: Array, faces: Array, poisson: float, volume: float) -> Modes:
    """Compute the lowest modes of the solid that a mesh encloses.

    Args:
        vertices: (n, 3).
        faces: (m, 3).
        poisson: Poisson's ratio.
        volume: The enclosed volume, which sets the size of an element.
    """
    from scipy import ndimage
    from trimesh.bounds import oriented_bounds

    mesh_to_box, extents = oriented_bounds(vertices)
    box_to_mesh = np.linalg.inv(mesh_to_box)
    counts = _count_voxels(extents, volume)
    sides = extents / counts

    samples = make_grid((sides / SAMPLES - extents) / 2, sides / SAMPLES, counts * SAMPLES)
    inside = contains_points(vertices, faces, transform_points(box_to_mesh, samples))
    fill = inside.reshape(counts[0], SAMPLES, counts[1], SAMPLES, counts[2], SAMPLES).mean((1, 3, 5))
    # Voxels that hang on by an edge or not at all would swing freely, so keep the largest connected component.
    components, _ = ndimage.label(fill > 0)
    largest = np.bincount(components.ravel(), fill.ravel()).argmax()
    voxels = np.argwhere((components == largest) & (fill > 0))
    if len(voxels) < MIN_ELEMENTS:
        return _compute_sparse_solid_modes(vertices, faces, poisson, volume)

    voxel_corners = (voxels[:, None] + CORNERS).reshape(-1, 3)
    node_indices, element_nodes = np.unique(voxel_corners, axis=0, return_inverse=True)
    nodes = transform_points(box_to_mesh, node_indices * sides - extents / 2)
    dofs = (3 * element_nodes.reshape(-1, 8, 1) + np.arange(3)).reshape(-1, NODAL_DOFS)
    weights = fill[tuple(voxels.T)][:, None, None]
    element_stiffness, element_mass = _compute_element_matrices(sides, poisson)
    stiffness = assemble_matrix(weights * element_stiffness, dofs)
    mass = assemble_matrix(weights * element_mass, dofs)

    frequency_guess = extents.min() / extents.max() ** 2
    return solve_lowest_modes(stiffness, mass, nodes, frequency_guess, axes=box_to_mesh[:3, :3])


def _count_voxels(extents: Array, volume: float) -> Array:
    """Choose the number of voxels along each side of the bounding box, (3,)."""
    side = np.cbrt(max(volume / ELEMENTS, extents.prod() / MAX_VOXELS))
    filled_fraction = volume / extents.prod()
    while True:
        counts = np.maximum(np.round(extents / side), 1).astype(int)
        # A slab or a wire is one voxel thick however thin it is, so cubes of its volume would be far too many.
        if counts.prod() * filled_fraction <= MAX_ELEMENTS and counts.prod() <= 2 * MAX_VOXELS:
            return counts
        side *= 1.1


def _compute_sparse_solid_modes(vertices: Array, faces: Array, poisson: float, volume: float) -> Modes:
    """For a solid that the voxels all but miss: the modes of its largest piece, or else of its walls as a shell."""
    from scipy import sparse

    edges = (faces.ravel(), np.roll(faces, 1, axis=1).ravel())
    adjacency = sparse.csr_matrix((np.ones(faces.size), edges), shape=(len(vertices), len(vertices)))
    face_pieces = sparse.csgraph.connected_components(adjacency, directed=False)[1][faces[:, 0]]
    volumes = np.abs(np.bincount(face_pieces, np.linalg.det((vertices - vertices.mean(0))[faces]) / 6))
    in_largest = face_pieces == volumes.argmax()
    if not in_largest.all():
        return compute_solid_modes(*drop_unused_vertices(vertices, faces[in_largest]), poisson, volumes.max())
    mean_thickness = 2 * volume / face_areas(vertices, faces).sum()  # the mesh has both sides of each wall
    return compute_shell_modes(vertices, faces, poisson, mean_thickness)


def _compute_element_matrices(sides: Array, poisson: float) -> tuple[Array, Array]:
    """Integrate the stiffness and mass matrices (24, 24) of a box element, by 2 x 2 x 2 Gauss quadrature."""
    shear_modulus = 1 / (2 * (1 + poisson))
    lame_lambda = 2 * shear_modulus * poisson / (1 - 2 * poisson)
    node_signs = 2.0 * CORNERS - 1
    gauss_weight = sides.prod() / 8
    stiffness = np.zeros((11, 3, 11, 3))  # eight nodes, then three incompatible modes
    mass = np.zeros((8, 8))
    for gauss_point in node_signs / np.sqrt(3):
        factors = (1 + node_signs * gauss_point) / 2
        shape_values = factors.prod(1)
        nodal_gradients = shape_values[:, None] / factors * node_signs / 2
        incompatible_gradients = np.diag(-2 * gauss_point)  # of 1 - ξ² along each axis
        gradients = np.concatenate([nodal_gradients, incompatible_gradients]) * 2 / sides
        outer = np.einsum("ai,bj->aibj", gradients, gradients)
        inner = np.einsum("ab,ij->aibj", gradients @ gradients.T, np.eye(3))
        stiffness += gauss_weight * (lame_lambda * outer + shear_modulus * (outer.transpose(0, 3, 2, 1) + inner))
        mass += gauss_weight * np.outer(shape_values, shape_values)

    # Static condensation removes the incompatible modes.
    full = stiffness.reshape(33, 33)
    nodal = slice(None, NODAL_DOFS)
    internal = slice(NODAL_DOFS, None)
    correction = full[nodal, internal] @ np.linalg.solve(full[internal, internal], full[internal, nodal])
    return full[nodal, nodal] - correction, np.kron(mass, np.eye(3))
