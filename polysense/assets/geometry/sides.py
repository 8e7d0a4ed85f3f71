"""A cube map of an object: its six sides as seen from its centre, and the four capacitive pads on each.

The pads are numbered as in the recordings of Miralles et al. (2022), who do not say where each pad lies. Which
pads are neighbours was read from their series 1 to 3. Which axis is which is less sure: the sides that
the person touched most on every shape are taken for the top and bottom.
"""

from functools import lru_cache

import numpy as np

from polysense.assets.shape import Shape
from polysense.core.arrays import Array

# A pad runs between these fractions of the way from a side's middle to its edge. Both are assumed.
PAD_START = 0.03
PAD_END = 0.86
SAMPLES_PER_PAD_EDGE = 20


def _make_side_frames() -> Array:
    frames = np.array([sign * np.roll(np.eye(3), axis, axis=1) for axis in range(3) for sign in (1, -1)])
    frames[1::2, 1] *= -1  # negating all three axes made these left-handed
    return frames[[4, 2, 5, 3, 1, 0]]


# (6, 3, 3) for the sides +z, +y, -z, -y, -x and +x: the outward normal, then the two directions of the side's grid.
# Together they are right-handed.
SIDES = _make_side_frames()

# (24, 3) each pad's centre on the cube from -2 to 2. The first sixteen go round the x axis in pairs.
_RING_YZ = ((-1, 2), (1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1))
_END_PADS = ((-2, 1, 1), (-2, 1, -1), (-2, -1, 1), (-2, -1, -1), (2, 1, -1), (2, 1, 1), (2, -1, -1), (2, -1, 1))
PADS = np.array([(x, y, z) for y, z in _RING_YZ for x in (-1, 1)] + list(_END_PADS))


def cube_points(steps: Array) -> Array:
    """Lay a square grid on each side of the cube from -1 to 1.

    Args:
        steps: (n,) the grid's coordinates along each direction of a side, from -1 to 1.

    Returns:
        (6, n, n, 3) in the order of `SIDES`.
    """
    u, v = np.meshgrid(steps, steps, indexing="ij")
    return np.stack([np.ones_like(u), u, v], axis=-1) @ SIDES[:, None]


def grid_faces(count: int) -> Array:
    """Triangulate a square grid, with its diagonals mirrored so that the mesh is the same in each quadrant.

    Args:
        count: The number of points along each side.

    Returns:
        (2 (count - 1)², 3) indices of the points, row by row.
    """
    index = np.arange(count * count).reshape(count, count)
    a, b, c, d = (corner.ravel() for corner in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
    in_first_half = np.arange(count - 1) < count // 2
    cut_from_a_to_c = np.equal.outer(in_first_half, in_first_half).reshape(-1, 1)
    pairs = np.where(cut_from_a_to_c, np.column_stack([a, b, c, a, c, d]), np.column_stack([a, b, d, b, c, d]))
    return pairs.reshape(-1, 3)


@lru_cache(maxsize=32)
def pad_points(shape: Shape) -> Array:
    """Project the pads on to a shape's outer surface, by casting rays from outside towards its centre.

    Args:
        shape: Any shape that is roughly star-shaped about the centre of its bounding box.

    Returns:
        (24, points, 3) in the shape's units. NaN marks a ray that misses.
    """
    import point_cloud_utils as pcu

    centre = shape.bounds.mean(0)
    half_extents = shape.extents / 2
    radius = np.linalg.norm(half_extents)
    # Stretch the cube so that its corners point at the shape's own.
    offsets = np.abs(shape.vertices - centre)
    corner = np.maximum(offsets[offsets.sum(1).argmax()], 0.4 * half_extents)

    steps = np.linspace(PAD_START, PAD_END, SAMPLES_PER_PAD_EDGE)
    u, v = np.meshgrid(steps, steps)
    quadrant = np.stack([np.ones_like(u), u, v], axis=-1).reshape(-1, 3)
    on_cube = np.concatenate([np.roll(quadrant, np.abs(pad).argmax(), axis=1) * np.sign(pad) for pad in PADS])
    outward = on_cube * corner
    directions = -outward / np.linalg.norm(outward, axis=1, keepdims=True)
    origins = centre - 2 * radius * directions
    distances = pcu.ray_mesh_intersection(shape.vertices, shape.faces, origins, directions)[2]
    distances[distances > 2 * radius] = np.nan  # a hit beyond the centre is on the far side
    return (origins + distances[:, None] * directions).reshape(len(PADS), -1, 3)
