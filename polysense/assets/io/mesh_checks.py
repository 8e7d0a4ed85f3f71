"""What a mesh file's bytes say of it, before they are parsed."""

import re
import struct

from polysense.assets.geometry import remeshing
from polysense.core.arrays import Array


def promised_triangles(suffix: str, data: bytes) -> int:
    """At least this many, if the file is whole. GLB and COLLADA do not say cheaply."""
    if suffix == ".stl":
        return max(len(data) - 84, 0) // 50 if stl_is_binary(data) else data.count(b"endloop")
    if suffix == ".ply":
        return sum(map(int, re.findall(rb"element face (\d{1,18})", data[:4096])))
    return data.count(b"\nf ") if suffix == ".obj" else 0


def stl_is_binary(data: bytes) -> bool:
    return b"\0" in data[:1024] or not re.match(rb"(\xef\xbb\xbf)?\s*solid", data, re.IGNORECASE)


def cut_off(suffix: str, data: bytes) -> str | None:
    """Why a file is shorter than it says. trimesh would quietly load what is left of some."""
    if suffix == ".stl" and stl_is_binary(data):
        promised = 84 + 50 * struct.unpack_from("<I", data.ljust(84), 80)[0]
        return f"it has {len(data)} bytes, but its header needs {promised}" if len(data) != promised else None
    if suffix == ".stl":
        return None if b"endsolid" in data[-1024:].lower() else "it does not end with 'endsolid'"
    if suffix == ".ply" and b"format ascii" in data[:100]:
        header, _, body = data.partition(b"end_header")
        promised = sum(int(count) for count in re.findall(rb"element \w+ (\d+)", header))
        rows = body.strip().splitlines()
        if len(rows) < promised:
            return f"it has {len(rows)} rows, but its header promises {promised}"
        last = rows[-1].split() if rows and re.search(rb"element face [1-9](?!.*element)", header, re.S) else []
        return "its last face is incomplete" if last and last[0].isdigit() and len(last) <= int(last[0]) else None
    if suffix == ".obj":
        last = data.rstrip().rsplit(b"\n", 1)[-1].split()
        forms = {(corner.count(b"/"), corner.endswith(b"/")) for corner in last[1:]}
        if last[0] == b"f" and (len(last) < 4 or len(forms) > 1):
            return "its last face is incomplete"
    return None


def obj_stops_short(data: bytes, vertices: Array, faces: Array) -> bool:
    """OBJ states no counts. But faces that stop early leave the mesh open, and either end in mid-line or leave
    many vertices unused."""
    if not data.rstrip().rsplit(b"\n", 1)[-1].startswith(b"f"):
        return False
    mid_line = len(faces) > 20 and not data[-1:].isspace()
    unused = len(vertices) < 0.75 * data.count(b"\nv ")
    return (mid_line or unused) and not remeshing.is_closed(remeshing.weld(vertices, faces)[1])
