"""Shapes made ready to draw: smooth shaded where the surface is smooth, and sharp at its creases."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from polysense.assets.geometry import remeshing
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape, Surface, join_surfaces
from polysense.core.arrays import Array, kernel
from polysense.core.vectors import add_scaled, dot, row

CREASE_COSINE = np.cos(np.radians(40))  # faces that meet at a larger angle are shaded apart; assumed
MAX_FACES = 150_000  # in a shape: about as many as an object has pixels in a large image
MIN_DECIMATED_FACES = 1000  # in one of its meshes
MAX_AVERAGED_FACES = 64  # round one vertex; beyond that, an even sample of them gives its normal
# Where each attribute starts among a vertex's values.
POSITION = 0
NORMAL = 3
COLOUR = 6
UV = 9
VERTEX_VALUES = 11


class Texture:
    """An image that equals any other with the same pixels, since the parts of a robot often share one.

    Args:
        pixels: (height, width, 3) uint8 RGB.
    """

    def __init__(self, pixels: Array) -> None:
        self.pixels = pixels
        self._key = (pixels.shape, hashlib.sha256(np.ascontiguousarray(pixels).data).digest())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Texture) and self._key == other._key


class RenderMesh(NamedTuple):
    """Triangles that share a texture, or have none.

    Attributes:
        vertices: (n, 11) float32: position in the shape's units, normal, sRGB colour and texture coordinates.
        faces: (m, 3) int32.
        texture: Its texture, if any.
        is_painted: False if it takes its material's colour.
        is_closed: Whether its shape is watertight, so that back faces can never be seen.
    """

    vertices: Array
    faces: Array
    texture: Texture | None
    is_painted: bool
    is_closed: bool

    def tint_for(self, solid: Object) -> Array:
        """Compute the (3,) factors on its vertices' colours.

        Args:
            solid: The object that it is drawn as part of.
        """
        return np.multiply(solid.tint, 1 if self.is_painted else solid.material.colour)


@lru_cache(maxsize=256)
def prepare_meshes(shape: Shape) -> tuple[RenderMesh, ...]:
    """Merge a shape's visual meshes into as few as its textures allow, and give them normals.

    Args:
        shape: It must have at least one visual mesh.
    """
    kept_fraction = MAX_FACES / sum(len(surface.faces) for surface in shape.look)
    surfaces = [_decimate(surface, kept_fraction) for surface in shape.look]
    groups: dict[tuple[Texture | None, bool], list[Surface]] = {}
    for surface in surfaces:
        texture = None if surface.texture is None else Texture(surface.texture)
        is_painted = texture is not None or surface.colours is not None
        groups.setdefault((texture, is_painted), []).append(surface)
    _, welded_faces = remeshing.weld(*join_surfaces(surfaces))
    is_closed = remeshing.is_closed(welded_faces)
    return tuple(
        RenderMesh(*_merge_surfaces(group), texture, is_painted, is_closed)
        for (texture, is_painted), group in groups.items()
    )


def _decimate(surface: Surface, kept_fraction: float) -> Surface:
    """A mesh with about that fraction of its triangles, unless a texture would be torn."""
    if kept_fraction >= 1 or surface.texture is not None:
        return surface
    vertices, faces = remeshing.weld(surface.vertices, surface.faces)
    vertices, faces = remeshing.simplify(vertices, faces, max(int(kept_fraction * len(faces)), MIN_DECIMATED_FACES))
    if surface.colours is None:
        return Surface(vertices, faces)
    _, nearest = KDTree(surface.vertices).query(vertices)
    return Surface(vertices, faces, surface.colours[nearest])


def _merge_surfaces(surfaces: list[Surface]) -> tuple[Array, Array]:
    """A `RenderMesh`'s vertices and faces. A vertex is split wherever its corners' normals differ."""
    positions, faces = join_surfaces(surfaces)
    colours = np.concatenate([np.ones_like(s.vertices) if s.colours is None else s.colours for s in surfaces])
    uv = np.concatenate([np.zeros((len(s.vertices), 2)) if s.uv is None else s.uv for s in surfaces])

    corner_vertices = faces.ravel()
    _, welded = remeshing.merge_vertices(positions)
    welded_corners = welded[corner_vertices]
    by_vertex = np.argsort(welded_corners, kind="stable")
    starts = np.searchsorted(welded_corners[by_vertex], np.arange(welded_corners.max() + 2))
    normals = _compute_corner_normals(remeshing.area_vectors(positions, faces), by_vertex, starts)

    # One key holds a corner's vertex, and its normal at a byte for each axis.
    normal_bytes = np.round(normals * 60 + 64).astype(np.int64)
    keys = (corner_vertices.astype(np.int64) << 24) | (normal_bytes @ [1 << 16, 1 << 8, 1])
    _, kept_corners, new_vertices = np.unique(keys, return_index=True, return_inverse=True)
    source = corner_vertices[kept_corners]
    vertices = np.column_stack([positions[source], normals[kept_corners], colours[source], uv[source]])
    return vertices.astype(np.float32), new_vertices.reshape(-1, 3).astype(np.int32)


@kernel
def _compute_corner_normals(area_vectors: Array, by_vertex: Array, starts: Array) -> Array:
    """For each corner, the mean normal of the triangles at its vertex that lie on its side of any crease.

    `by_vertex` lists the corners in order of vertex, and `starts` says where each vertex's begin.
    """
    normals = np.zeros((len(by_vertex), 3))
    for vertex in range(len(starts) - 1):
        corners = by_vertex[starts[vertex] : starts[vertex + 1]]
        for corner in corners:
            own = row(area_vectors, corner // 3)
            total = (0.0, 0.0, 1e-30)  # so that a degenerate triangle has a normal too
            for other_corner in corners[:: len(corners) // MAX_AVERAGED_FACES + 1]:
                other = row(area_vectors, other_corner // 3)
                if dot(own, other) >= CREASE_COSINE * np.sqrt(dot(own, own) * dot(other, other)):
                    total = add_scaled(total, other, 1.0)
            total = add_scaled(total, own, 1e-3)  # in case the sample held none on its side
            for k in range(3):
                normals[corner, k] = total[k] / np.sqrt(dot(total, total))
    return normals
