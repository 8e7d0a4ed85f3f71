"""Scenes that trimesh has parsed, as surfaces."""

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polysense.assets.shape import Surface
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import MeshError

Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


class Paint(NamedTuple):
    """What a file's material says of a surface's diffuse colour.

    Attributes:
        colour: (3,) sRGB from 0 to 1.
        texture: (height, width, 3) uint8 RGB.
        uv_scale: Factors of the texture coordinates.
        uv_offset: What is then added to them.
    """

    colour: Array | None = None
    texture: Array | None = None
    uv_scale: tuple[float, ...] = (1.0, 1.0)
    uv_offset: tuple[float, ...] = (0.0, 0.0)


def parse_scene(
    path: Path, data: bytes, find_paint: Callable[[Any], Paint], side_files: dict[str, bytes] | None = None
) -> list[Surface]:
    """Parse a file with trimesh, which opens no other file, and flatten its scene graph.

    Args:
        path: The file, for its name and format.
        data: Its contents.
        find_paint: Gives the paint for a trimesh material.
        side_files: The contents of the files that trimesh may ask for, by name.

    Raises:
        MeshError: If it has too many triangles.
    """
    import trimesh

    file_type = path.suffix.lower().removeprefix(".")
    resolver = {} if side_files is None else side_files
    scene = trimesh.load_scene(io.BytesIO(data), file_type, resolver, process=False)
    instances = [(pose, scene.geometry[name]) for pose, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    instances = [(pose, mesh) for pose, mesh in instances if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
    # A scene graph may instance one mesh many times, so count before flattening it.
    limits.TRIANGLES.check(path.name, sum(len(mesh.faces) for _, mesh in instances), MeshError)
    return [transform_surface(pose, _convert_mesh(mesh, find_paint)) for pose, mesh in instances]


def transform_surface(transform: Array, surface: Surface) -> Surface:
    """Apply an affine transform to a surface, keeping its normals outwards if that mirrors it.

    Args:
        transform: (4, 4).
        surface: The mesh to move.
    """
    if np.array_equal(transform, np.eye(4)):
        return surface
    faces = surface.faces[:, ::-1] if np.linalg.det(transform[:3, :3]) < 0 else surface.faces
    return replace(surface, vertices=surface.vertices @ transform[:3, :3].T + transform[:3, 3], faces=faces)


def _convert_mesh(mesh: Any, find_paint: Callable[[Any], Paint]) -> Surface:
    """Convert a trimesh mesh, with its colours or texture and without its unused vertices."""
    if mesh.vertices.shape[1:] != (3,):
        raise ValueError("a vertex lacks a coordinate")
    used, faces = np.unique(mesh.faces, return_inverse=True)
    surface = Surface(np.array(mesh.vertices[used], dtype=np.float64), faces.reshape(-1, 3))
    visual = mesh.visual
    if visual.kind in ("vertex", "face"):
        return replace(surface, colours=np.array(visual.vertex_colors)[used, :3] / 255)
    if visual.kind != "texture":
        return surface
    paint = find_paint(visual.material)
    if visual.uv is not None:
        uv = np.nan_to_num(np.array(visual.uv)[used, :2]) * paint.uv_scale + paint.uv_offset
        surface = replace(surface, uv=uv, texture=paint.texture)
    if paint.colour is None or surface.texture is not None:
        return surface
    if np.ptp(paint.colour) == 0 and surface.uv is not None:
        return surface  # a grey that was only meant to lie under a texture
    return replace(surface, colours=np.tile(paint.colour, (len(used), 1)))
