"""The signed distance field (SDF) of a mesh, sampled on a regular grid."""

from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.remeshing import contains_points, make_grid
from polysense.core.arrays import Array

VOXELS = 64**3  # roughly, in a whole grid
PADDING = 2  # voxels of empty space on each side
MIN_ASPECT = 0.05  # in choosing the voxel size, a thinner side counts as this fraction of the longest


class SignedDistanceField(NamedTuple):
    """Distances to a surface, in the shape's frame and units.

    Attributes:
        values: (nx, ny, nz) float32, negative inside. Entry (i, j, k) lies at `origin + step * (i, j, k)`.
        origin: (3,) the position of the first grid point.
        step: The grid spacing.
    """

    values: Array
    origin: Array
    step: float


def sample_sdf(vertices: Array, faces: Array) -> dict[str, Array]:
    """Sample a mesh's SDF on a grid that covers its bounding box.

    Args:
        vertices: (n, 3).
        faces: (m, 3). The mesh need not be watertight.

    Returns:
        The fields of a `SignedDistanceField`, as arrays for the cache.
    """
    import point_cloud_utils as pcu

    extents = np.ptp(vertices, axis=0)
    box_volume = np.maximum(extents, MIN_ASPECT * extents.max()).prod()
    step = np.cbrt(box_volume / VOXELS) * 1.1  # a little coarser, which leaves room for the padding
    counts = np.ceil(extents / step).astype(int) + 1 + 2 * PADDING
    origin = vertices.min(0) + extents / 2 - step * (counts - 1) / 2
    points = make_grid(origin, step, counts)
    distances = pcu.closest_points_on_mesh(points, vertices, faces)[0]
    distances[contains_points(vertices, faces, points)] *= -1
    return {"values": distances.reshape(counts).astype(np.float32), "origin": origin, "step": np.array(step)}
