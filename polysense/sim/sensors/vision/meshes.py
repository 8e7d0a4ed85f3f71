"""Shapes made ready to draw: smooth where the surface is, sharp at its creases."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from polysense.assets.geometry import remeshing
from polysense.assets.shape import Shape, Surface, join_surfaces
from polysense.core.arrays import Array, kernel
from polysense.core.vectors import add_scaled, dot, row

CREASE = np.cos(np.radians(40))
MOST_FACES = 150_000  # about as many as an object has pixels in a large picture


class Texture:
    """A picture that equals any other with the same pixels, since the parts of a robot often share one."""

    def __init__(self, pixels: Array) -> None:
        self.pixels = pixels
        self._key = pixels.shape, hashlib.sha256(np.ascontiguousarray(pixels).data).digest()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Texture) and self._key == other._key


class Drawable(NamedTuple):
    """Triangles that share a texture, or have none."""

    vertices: Array  # (n, 11) float32: position, normal, colour and uv
    faces: Array  # (m, 3) int32
    texture: Texture | None
    painted: bool  # False if it takes its material's colour
    closed: bool  # then its back faces can never be seen


@lru_cache(maxsize=128)
def drawables(shape: Shape) -> tuple[Drawable, ...]:
    """A shape's look in as few pieces as its textures allow."""
    groups: dict[tuple[Texture | None, bool], list[Surface]] = {}
    share = MOST_FACES / sum(len(surface.faces) for surface in shape.look)
    look = [_thinned(surface, share) for surface in shape.look]
    for surface in look:
        painted = surface.texture is not None or surface.colours is not None
        groups.setdefault((None if surface.texture is None else Texture(surface.texture), painted), []).append(surface)
    closed = remeshing.is_closed(remeshing.weld(*join_surfaces(look))[1])
    return tuple(_drawable(surfaces, *kind, closed) for kind, surfaces in groups.items())


def _thinned(surface: Surface, share: float) -> Surface:
    """With about that share of its triangles, unless a texture would be torn."""
    if share >= 1 or surface.texture is not None:
        return surface
    vertices, faces = remeshing.weld(surface.vertices, surface.faces)
    vertices, faces = remeshing.simplify(vertices, faces, max(int(share * len(faces)), 1000))
    colours = None if surface.colours is None else surface.colours[KDTree(surface.vertices).query(vertices)[1]]
    return Surface(vertices, faces, colours)


def _drawable(surfaces: list[Surface], texture: Texture | None, painted: bool, closed: bool) -> Drawable:
    points, faces = join_surfaces(surfaces)
    colours = np.concatenate([np.ones_like(s.vertices) if s.colours is None else s.colours for s in surfaces])
    uv = np.concatenate([np.zeros((len(s.vertices), 2)) if s.uv is None else s.uv for s in surfaces])
    shared = remeshing.merge_vertices(points)[1][faces].ravel()
    order = np.argsort(shared, kind="stable")
    normals = _corner_normals(
        remeshing.area_vectors(points, faces), order, np.searchsorted(shared[order], np.arange(shared.max() + 2))
    )
    kinds = faces.ravel().astype(np.int64) << 24 | np.round(normals * 60 + 64).astype(np.int64) @ [1 << 16, 1 << 8, 1]
    _, first, renumbered = np.unique(kinds, return_index=True, return_inverse=True)
    source = faces.ravel()[first]
    vertices = np.column_stack([points[source], normals[first], colours[source], uv[source]]).astype(np.float32)
    return Drawable(vertices, renumbered.reshape(-1, 3).astype(np.int32), texture, painted, closed)


@kernel
def _corner_normals(vectors: Array, order: Array, starts: Array) -> Array:
    """For each corner, the mean normal of the triangles at its vertex that lie on its side of any crease."""
    normals = np.zeros((len(order), 3))
    for vertex in range(len(starts) - 1):
        corners = order[starts[vertex] : starts[vertex + 1]]
        for corner in corners:
            own, total = row(vectors, corner // 3), (0.0, 0.0, 1e-30)
            for other in corners[:: len(corners) // 64 + 1]:
                theirs = row(vectors, other // 3)
                if dot(own, theirs) >= CREASE * np.sqrt(dot(own, own) * dot(theirs, theirs)):
                    total = add_scaled(total, theirs, 1.0)
            total = add_scaled(total, own, 1e-3)
            for k in range(3):
                normals[corner, k] = total[k] / np.sqrt(dot(total, total))
    return normals
