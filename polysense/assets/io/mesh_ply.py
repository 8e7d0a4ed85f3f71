"""PLY files. trimesh parses them, once any polygons are rewritten as triangles."""

import re
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.polygons import triangulate_polygons
from polysense.assets.io.mesh_scenes import Paint, parse_scene
from polysense.assets.io.mesh_side_files import SideFiles, decode_text
from polysense.assets.shape import Surface
from polysense.core.arrays import Array

# The `struct` code of each type, under both its names.
_TYPE_CODES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d"},
    **{"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"},
    **{"int64": "q", "uint64": "Q", "float16": "e", "float32": "f", "float64": "d"},
}
_INDEX_NAMES = ("vertex_indices", "vertex_index")
_Row = dict[str, tuple[float, ...]]  # each property's values


class _Property(NamedTuple):
    name: str
    code: str
    length_code: str | None  # for a list


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


def read_ply(data: bytes, side_files: SideFiles) -> list[Surface]:
    """Read an ASCII or binary PLY file.

    Args:
        data: Its contents.
        side_files: Finds its texture.
    """
    end = re.search(rb"end_header[ \t]*\r?\n", data)
    if end is None:
        raise ValueError("its header does not end")
    header = decode_text(data[: end.end()])
    body = data[end.end() :]
    texture_names = re.findall(r"(?im)^comment +TextureFile +(.*\S)", header)
    if len(texture_names) > 1:
        side_files.report("it has several textures, which is not supported, so it is drawn without them")
    paint = Paint(texture=side_files.read_texture(texture_names[0]) if len(texture_names) == 1 else None)

    header = re.sub(r"(?m)^(comment|obj_info)\b.*\n", "", header)
    elements = _parse_header(header)
    if not _has_only_triangles(header, elements, body):
        header, body = _rewrite_as_triangles(header, elements, body)
    return parse_scene(side_files.mesh, header.encode() + body, lambda _: paint)


def _parse_header(header: str) -> list[_Element]:
    elements = []
    for line in header.splitlines():
        match line.split():
            case ["element", name, rows]:
                elements.append(_Element(name, int(rows), []))
            case ["property", "list", length_type, value_type, name]:
                elements[-1].properties.append(_Property(name, _TYPE_CODES[value_type], _TYPE_CODES[length_type]))
            case ["property", value_type, name]:
                elements[-1].properties.append(_Property(name, _TYPE_CODES[value_type], None))
    return elements


def _has_only_triangles(header: str, elements: list[_Element], body: bytes) -> bool:
    """Tell, without parsing it, whether the body is just as long as triangles would make it."""
    if not any(element.name == "face" and element.rows for element in elements):
        return True
    codes = []
    for element in elements:
        row = ""
        for name, code, length_code in element.properties:
            row += code if length_code is None else length_code + code * (6 if name == "texcoord" else 3)
        codes.append((element.rows, row))
    if "format ascii" in header:
        return len(body.split()) == sum(rows * len(row) for rows, row in codes)
    return len(body) == sum(rows * struct.calcsize(f"<{row}") for rows, row in codes)


def _make_value_reader(header: str, body: bytes) -> Callable[[str, int], tuple[float, ...]]:
    """Make a function that gives the body's next values, from their `struct` code and their number."""
    words = body.split() if "format ascii" in header else None
    byte_order = ">" if "binary_big_endian" in header else "<"
    position = 0

    def read_values(code: str, count: int) -> tuple[float, ...]:
        nonlocal position
        start = position
        position += count if words is not None else count * struct.calcsize(byte_order + code)
        if count < 0 or position > len(body if words is None else words):
            raise ValueError("it is shorter than its header promises")
        if words is None:
            return struct.unpack_from(f"{byte_order}{count}{code}", body, start)
        return tuple(map(float, words[start:position]))

    return read_values


def _rewrite_as_triangles(header: str, elements: list[_Element], body: bytes) -> tuple[str, bytes]:
    """Give the header and body of an ASCII file that has the same elements, with triangles for faces."""
    read_values = _make_value_reader(header, body)

    def read_row(element: _Element) -> _Row:
        row = {}
        for name, code, length_code in element.properties:
            length = 1 if length_code is None else int(read_values(length_code, 1)[0])
            row[name] = read_values(code, length)
        return row

    elements = [element for element in elements if element.properties]
    tables = {element.name: [read_row(element) for _ in range(element.rows)] for element in elements}
    vertices = np.array([row["x"] + row["y"] + row["z"] for row in tables["vertex"]])
    tables["face"] = _triangulate_rows(vertices, tables["face"])

    lines = []
    for element in elements:
        for row in tables[element.name]:
            values: list[float] = []
            for name, _, length_code in element.properties:
                values += row[name] if length_code is None else (len(row[name]), *row[name])
            lines.append(" ".join(map(repr, values)) + "\n")
    header = re.sub(r"format \S+", "format ascii", header)
    header = re.sub(r"element\s+face\s+\d+", f"element face {len(tables['face'])}", header)
    return header, "".join(lines).encode()


def _triangulate_rows(vertices: Array, rows: list[_Row]) -> list[_Row]:
    """Each triangle keeps its polygon's colour, and its own corners' texture coordinates."""
    index_name = next((name for name in _INDEX_NAMES if name in rows[0]), next(iter(rows[0])))
    polygons = [[int(index) for index in row[index_name]] for row in rows]
    triangle_rows = []
    for row, polygon, triangles in zip(rows, polygons, triangulate_polygons(vertices, polygons), strict=True):
        for corners in triangles.tolist():
            triangle = {**row, index_name: tuple(polygon[corner] for corner in corners)}
            if "texcoord" in row:
                uv = row["texcoord"] or (0.0,) * 2 * len(polygon)
                triangle["texcoord"] = tuple(uv[2 * corner + axis] for corner in corners for axis in (0, 1))
            triangle_rows.append(triangle)
    return triangle_rows
