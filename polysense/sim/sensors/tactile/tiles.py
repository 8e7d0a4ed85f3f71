"""A skin's sample points, packed for kernels in compact tiles, so that most can be passed over at once."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.remeshing import cluster_points
from polysense.core.arrays import Array
from polysense.core.simd import WIDTH
from polysense.sim.sensors.tactile.patches import Patch

TILE = np.dtype(
    [
        ("centre", "f8", 3),  # m, in the body's frame: its most central sample point
        ("normal", "f8", 3),  # the outward normal there
        ("radius", "f8"),  # m from the centre, within which all of it lies
        ("area", "f8"),  # m²
        ("start", "i8"),  # its first column of the points
        ("stop", "i8"),  # and one past its last
    ]
)
# The rows of the points.
POSITION = 0  # x, y and z in metres
AREA = 3  # m²
WEIGHT = 4  # the point's share of its taxel's area
TANGENT = 5  # x, y and z of the first axis of shear
BITANGENT = 8  # and of the second
FINE_PATCH_POINTS = 2000  # a patch with this many sample points has tiles of four SIMD vectors, and not of one


class TiledSkin(NamedTuple):
    """Several patches' sample points in order of tile. A tile is padded to whole SIMD vectors with zero-area repeats.

    Attributes:
        tiles: `TILE` records.
        points: (11, n) float32, with a column for each sample point.
        taxels: (n,) uint32: each point's taxel, as a flat index in its patch.
        tile_starts: (patches + 1,) where each patch's tiles start, and where the last one's end.
    """

    tiles: Array
    points: Array
    taxels: Array
    tile_starts: Array


@lru_cache(maxsize=16)
def tile_patches(patches: tuple[Patch, ...]) -> TiledSkin:
    """Pack patches for kernels. The result is cached, so nobody may write to it.

    Args:
        patches: One or more.
    """
    tiled = []
    first_column = 0
    for patch in patches:
        tiles, points, taxels = _tile_patch(patch, first_column)
        tiled.append((tiles, points, taxels))
        first_column += len(taxels)
    all_tiles, all_points, all_taxels = zip(*tiled, strict=True)
    return TiledSkin(
        tiles=np.concatenate(all_tiles),
        points=np.hstack(all_points),
        taxels=np.concatenate(all_taxels).astype(np.uint32),
        tile_starts=np.cumsum([0, *map(len, all_tiles)]),
    )


def _tile_patch(patch: Patch, first_column: int) -> tuple[Array, Array, Array]:
    tile_size = WIDTH if len(patch.points) < FINE_PATCH_POINTS else 4 * WIDTH
    clusters = cluster_points(patch.points, tile_size)
    is_real = clusters >= 0
    members = np.where(is_real, clusters, clusters[:, :1])  # (tiles, tile_size) indices of points
    areas = patch.areas[members] * is_real

    positions = patch.points[members]
    off_centre = np.linalg.norm(positions - positions.mean(1, keepdims=True), axis=2)
    central = members[np.arange(len(members)), off_centre.argmin(1)]
    farthest = np.linalg.norm(positions - patch.points[central, None], axis=2).max(1)
    tiles = np.zeros(len(members), TILE)
    tiles["centre"] = patch.points[central]
    tiles["normal"] = patch.normals[central]
    tiles["radius"] = farthest + np.sqrt(patch.areas[central]) / 2
    tiles["area"] = areas.sum(1)
    tiles["start"] = first_column + tile_size * np.arange(len(members))
    tiles["stop"] = tiles["start"] + tile_size

    order = members.ravel()
    taxels = patch.taxels[order]
    weights = areas.ravel() / patch.cell_areas.ravel()[taxels]
    tangents = patch.tangents[order]
    bitangents = np.cross(patch.normals[order], tangents)
    points = np.column_stack([patch.points[order], areas.ravel(), weights, tangents, bitangents])
    return tiles, points.T.astype(np.float32, "C"), taxels
