"""Checks on a mesh file's bytes: how large it claims to be, and whether it is truncated."""

import re
import struct

from polysense.assets.geometry import remeshing
from polysense.core.arrays import Array

STL_HEADER_BYTES = 84  # of a binary STL: 80 of text, then the triangle count
STL_TRIANGLE_BYTES = 50
_INCOMPLETE_FACE = "its last face is incomplete"


def count_declared_triangles(suffix: str, data: bytes) -> int:
    """Count a file's triangles without parsing it.

    Args:
        suffix: Its extension in lower case, with the dot.
        data: Its contents.

    Returns:
        A lower bound, if the file is whole. It is zero for GLB and COLLADA, which do not say cheaply.
    """
    if suffix == ".stl" and is_binary_stl(data):
        return max(len(data) - STL_HEADER_BYTES, 0) // STL_TRIANGLE_BYTES
    if suffix == ".stl":
        return data.count(b"endloop")
    if suffix == ".ply":
        return sum(int(count) for count in re.findall(rb"element face (\d{1,18})", data[:4096]))
    if suffix == ".obj":
        return data.count(b"\nf ")
    return 0


def is_binary_stl(data: bytes) -> bool:
    """Tell a binary STL from an ASCII one, though a binary header may begin with `solid` too.

    Args:
        data: The file's contents.
    """
    return b"\0" in data[:1024] or not re.match(rb"(\xef\xbb\xbf)?\s*solid", data, re.IGNORECASE)


def find_truncation(suffix: str, data: bytes) -> str | None:
    """Look for signs that a file is shorter than it should be, since trimesh quietly loads what is left of some.

    Args:
        suffix: Its extension in lower case, with the dot.
        data: Its contents, which are not blank.

    Returns:
        The sign that was found, for an error message, or None.
    """
    if suffix == ".stl":
        return _find_stl_truncation(data)
    if suffix == ".ply" and b"format ascii" in data[:100]:
        return _find_ascii_ply_truncation(data)
    if suffix == ".obj":
        return _find_obj_truncation(data)
    return None


def obj_looks_truncated(data: bytes, vertices: Array, faces: Array) -> bool:
    """Judge a parsed OBJ, whose format states no counts.

    Faces that stop early leave the mesh open, and either end in mid-line or leave many vertices unused.

    Args:
        data: The file's contents.
        vertices: (n, 3) those that its faces use.
        faces: (m, 3).
    """
    if not _last_line(data).startswith(b"f"):
        return False
    ends_mid_line = len(faces) > 20 and not data[-1:].isspace()
    many_unused_vertices = len(vertices) < 0.75 * data.count(b"\nv ")
    if not (ends_mid_line or many_unused_vertices):
        return False
    _, welded_faces = remeshing.weld(vertices, faces)
    return not remeshing.is_closed(welded_faces)


def _find_stl_truncation(data: bytes) -> str | None:
    if not is_binary_stl(data):
        return None if b"endsolid" in data[-1024:].lower() else "it does not end with 'endsolid'"
    (triangles,) = struct.unpack_from("<I", data.ljust(STL_HEADER_BYTES), STL_HEADER_BYTES - 4)
    expected = STL_HEADER_BYTES + STL_TRIANGLE_BYTES * triangles
    return None if len(data) == expected else f"it has {len(data)} bytes, but its header needs {expected}"


def _find_ascii_ply_truncation(data: bytes) -> str | None:
    header, _, body = data.partition(b"end_header")
    expected = sum(int(count) for count in re.findall(rb"element \w+ (\d+)", header))
    rows = body.strip().splitlines()
    if len(rows) < expected:
        return f"it has {len(rows)} rows, but its header promises {expected}"
    faces_come_last = re.search(rb"element face [1-9](?!.*element)", header, re.S)
    if rows and faces_come_last:
        vertex_count, *indices = rows[-1].split()
        if vertex_count.isdigit() and len(indices) < int(vertex_count):
            return _INCOMPLETE_FACE
    return None


def _find_obj_truncation(data: bytes) -> str | None:
    keyword, *corners = _last_line(data).partition(b"#")[0].split() or [b""]
    # All the corners of a whole face have the same form, such as v/vt/vn.
    forms = {(corner.count(b"/"), corner.endswith(b"/")) for corner in corners}
    ends_mid_line = not data.endswith((b"\n", b"\r"))  # a whole line with two corners is a loose edge
    if keyword == b"f" and ((len(corners) < 3 and ends_mid_line) or len(forms) > 1):
        return _INCOMPLETE_FACE
    return None


def _last_line(data: bytes) -> bytes:
    return data.rstrip().rsplit(b"\n", 1)[-1]
