"""STL files. trimesh parses them, unless an ASCII one has facets that are not triangles."""

import re

import numpy as np

from polysense.assets.geometry.polygons import triangulate_polygons
from polysense.assets.io.mesh_checks import is_binary_stl
from polysense.assets.io.mesh_scenes import Paint, parse_scene
from polysense.assets.io.mesh_side_files import SideFiles, decode_text
from polysense.assets.shape import Surface


def read_stl(data: bytes, side_files: SideFiles) -> list[Surface]:
    """Read an ASCII or binary STL file.

    Args:
        data: Its contents.
        side_files: Gives its path. An STL names no other file.
    """
    if not is_binary_stl(data):
        data = decode_text(data).encode()
        text = data.lower()
        if text.count(b"vertex") > 3 * text.count(b"endloop") > 0:
            return [_read_polygons(text)]
    return parse_scene(side_files.mesh, data, lambda _: Paint())


def _read_polygons(text: bytes) -> Surface:
    corners: list[tuple[bytes, ...]] = []
    polygons = []
    for loop in text.split(b"endloop")[:-1]:
        loop_corners = re.findall(rb"vertex\s+(\S+)\s+(\S+)\s+(\S+)", loop.rpartition(b"outer")[2])
        polygons.append(range(len(corners), len(corners) + len(loop_corners)))
        corners += loop_corners
    vertices = np.array(corners).astype(float)
    triangles = triangulate_polygons(vertices, polygons)
    faces = [polygon.start + each for polygon, each in zip(polygons, triangles, strict=True)]
    return Surface(vertices, np.concatenate(faces))
