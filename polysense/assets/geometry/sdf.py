"""Signed distance to a shape's true surface, sampled on a grid."""

from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.remeshing import contains_points, make_grid
from polysense.core.arrays import Array

CELLS = 64**3
BORDER = 2  # cells of empty space on each side


class SignedDistanceField(NamedTuple):
    """Distances, negative inside, at `origin + step * (i, j, k)` in the shape's frame."""

    values: Array
    origin: Array
    step: float


def sample_sdf(vertices: Array, faces: Array) -> dict[str, Array]:
    """The arrays of a mesh's `DistanceField`."""
    import point_cloud_utils as pcu

    extents = np.ptp(vertices, axis=0)
    step = np.cbrt(np.maximum(extents, 0.05 * extents.max()).prod() / CELLS) * 1.1
    counts = np.ceil(extents / step).astype(int) + 1 + 2 * BORDER
    origin = vertices.min(0) + extents / 2 - step * (counts - 1) / 2
    points = make_grid(origin, step, counts)
    distances = pcu.closest_points_on_mesh(points, vertices, faces)[0]
    distances[contains_points(vertices, faces, points)] *= -1
    return {"values": distances.reshape(counts).astype(np.float32), "origin": origin, "step": np.array(step)}
