"""An object's six sides as seen from its centre, and the four pads on each.

The pads' numbers are those of the recordings of Miralles et al. (2022), who do not say where each pad lies. Which
pads are neighbours was read from their series 1 to 3. Which axis is which is less sure: the sides that
the person touched most on every shape are taken for the top and bottom.
"""

from functools import lru_cache

import numpy as np

from polysense.assets.shape import Shape
from polysense.core.arrays import Array

# For each side, its outward normal and then the two directions of its grid; together they are right-handed.
SIDES = np.array([sign * np.roll(np.eye(3), axis, axis=1) for axis in range(3) for sign in (1, -1)])
SIDES[1::2, 1] *= -1
SIDES = SIDES[[4, 2, 5, 3, 1, 0]]
# Each pad's middle on the cube from -2 to 2. The first sixteen go round the x axis in pairs.
_RING = ((-1, 2), (1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1))
_ENDS = ((-2, 1, 1), (-2, 1, -1), (-2, -1, 1), (-2, -1, -1), (2, 1, -1), (2, 1, 1), (2, -1, -1), (2, -1, 1))
PADS = np.array([(x, y, z) for y, z in _RING for x in (-1, 1)] + list(_ENDS))
GAP, RIM = 0.03, 0.86  # a pad runs between these shares of the way from a side's middle to its edge
SAMPLES = 20  # along a pad


def cube_points(steps: Array) -> Array:
    """(6, steps, steps, 3): a grid on each side of the cube from -1 to 1."""
    first, second = np.meshgrid(steps, steps, indexing="ij")
    return np.stack([np.ones_like(first), first, second], axis=-1) @ SIDES[:, None]


def grid_faces(count: int) -> Array:
    """Triangles for a grid of `count` x `count` points, cut so that the mesh is the same in each quarter."""
    index = np.arange(count * count).reshape(count, count)
    a, b, c, d = (each.ravel() for each in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
    rising = np.equal.outer(*[np.arange(count - 1) < count // 2] * 2).reshape(-1, 1)
    return np.where(rising, np.column_stack([a, b, c, a, c, d]), np.column_stack([a, b, d, b, c, d])).reshape(-1, 3)


@lru_cache(maxsize=32)
def pad_points(shape: Shape) -> Array:
    """(24, points, 3) on the shape's outer surface, in its units. NaN is where a ray misses it."""
    import point_cloud_utils as pcu

    centre, half = shape.bounds.mean(0), shape.extents / 2
    spread = np.abs(shape.vertices - centre)
    corner = np.maximum(spread[spread.sum(1).argmax()], 0.4 * half)
    across = np.linspace(GAP, RIM, SAMPLES)
    grid = np.stack([np.ones((SAMPLES, SAMPLES)), *np.meshgrid(across, across)], axis=-1).reshape(-1, 3)
    rays = np.array([np.roll(grid, np.abs(pad).argmax(), axis=1) * np.sign(pad) for pad in PADS]).reshape(-1, 3)
    inward = -rays * corner / np.linalg.norm(rays * corner, axis=1, keepdims=True)
    starts = centre - 2 * np.linalg.norm(half) * inward
    travel = pcu.ray_mesh_intersection(shape.vertices, shape.faces, starts, inward)[2]
    travel[travel > 2 * np.linalg.norm(half)] = np.nan
    return (starts + travel[:, None] * inward).reshape(len(PADS), -1, 3)
