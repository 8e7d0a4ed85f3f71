"""Triangulation of polygonal faces, which may be concave or have holes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from polysense.core.arrays import Array

_FOLD_TOLERANCE = 1e-6  # of a polygon's area: a reversed triangle smaller than this is rounding error; assumed


def triangulate_concave(vertices: Array, polygons: Sequence[Sequence[int]]) -> dict[int, Array]:
    """Triangulate the polygons that a fan of triangles from their first corner would get wrong.

    Args:
        vertices: (n, 3).
        polygons: The vertex indices of each, in order round it.

    Returns:
        For the index of each such polygon, its triangles (m, 3) as positions in its list of corners.
    """
    by_size = defaultdict(list)
    for index, polygon in enumerate(polygons):
        if len(polygon) > 3:
            by_size[len(polygon)].append(index)
    triangles = {}
    for indices in by_size.values():
        corners = vertices[np.array([polygons[index] for index in indices])]
        fan_normals = _compute_fan_normals(corners)
        normals = fan_normals.sum(1, keepdims=True)
        is_reversed = (fan_normals * normals).sum(2) < -_FOLD_TOLERANCE * np.square(normals).sum(2)
        for row in np.flatnonzero(is_reversed.any(1)):
            triangles[indices[row]] = triangulate_outline(corners[row])
    return triangles


def triangulate_polygons(vertices: Array, polygons: Sequence[Sequence[int]]) -> list[Array]:
    """Triangulate polygons: as a fan where that is right, and by ear clipping elsewhere.

    Args:
        vertices: (n, 3).
        polygons: The vertex indices of each, in order round it.

    Returns:
        Each polygon's triangles (m, 3), as positions in its list of corners. A point or a line has none.
    """
    concave = triangulate_concave(vertices, polygons)
    fans = {size: make_fan(size) for size in {len(polygon) for polygon in polygons}}
    return [concave.get(index, fans[len(polygon)]) for index, polygon in enumerate(polygons)]


def triangulate_outline(outline: Array, holes: Sequence[Array] = ()) -> Array:
    """Triangulate one roughly planar polygon by ear clipping, keeping its winding and all its corners.

    Args:
        outline: (n, 3) its corners in order.
        holes: The corners (k, 3) of each hole, in either direction.

    Returns:
        (m, 3) indices into the outline's corners followed by the holes'.
    """
    import manifold3d

    normal = _compute_fan_normals(outline).sum(0)
    first_axis = np.cross(np.eye(3)[np.abs(normal).argmin()], normal)
    second_axis = np.cross(normal, first_axis)
    plane = np.column_stack([first_axis / np.linalg.norm(first_axis), second_axis / np.linalg.norm(second_axis)])

    loops = [np.arange(len(outline))]
    for hole in holes:
        loop = sum(map(len, loops)) + np.arange(len(hole))
        runs_like_outline = _compute_fan_normals(hole).sum(0) @ normal > 0
        loops.append(loop[::-1] if runs_like_outline else loop)
    projected = (np.concatenate([outline, *holes]) - outline[0]) @ plane
    if not np.isfinite(projected).all():
        raise ValueError("a polygon has no area, or a corner that is not finite")
    return np.concatenate(loops)[manifold3d.triangulate([projected[loop] for loop in loops], allow_convex=False)]


def make_fan(corners: int) -> Array:
    """List the triangles (corners - 2, 3) that fan out from a polygon's first corner.

    Args:
        corners: How many it has.
    """
    second = np.arange(1, corners - 1)
    return np.column_stack([np.zeros_like(second), second, second + 1])


def _compute_fan_normals(corners: Array) -> Array:
    """Give twice the area vector (..., n - 2, 3) of each triangle in the fans of polygons (..., n, 3)."""
    spokes = corners[..., 1:, :] - corners[..., :1, :]
    return np.cross(spokes[..., :-1, :], spokes[..., 1:, :])
