"""Wavefront OBJ files and their MTL material libraries.

trimesh parses the geometry, once concave faces and relative indices, which it would misread, are rewritten.
"""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from polysense.assets.geometry.polygons import triangulate_concave
from polysense.assets.io.mesh_scenes import Paint, parse_scene
from polysense.assets.io.mesh_side_files import SideFiles, decode_text
from polysense.assets.shape import Surface
from polysense.core.arrays import Array

_POLYGON_OR_RELATIVE_INDEX = re.compile(r"\nf(?: +[^ \n]+){4}|\nf [^\n-]*-")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
# An option before a texture's file name has either up to three numbers or one word.
_MAP_OPTION = re.compile(
    rf"-(?:(s|o|t|mm|bm|boost|texres)((?:\s+{_NUMBER}){{1,3}})"
    r"|(?:blendu|blendv|cc|clamp|imfchan|type|colorspace)\s+\S+)\s+",
    re.IGNORECASE,
)
_Material = dict[str, str]  # the rest of each of its lines, by keyword in lower case


def read_obj(data: bytes, side_files: SideFiles) -> list[Surface]:
    """Read an OBJ file, as one surface for each material.

    Args:
        data: Its contents.
        side_files: Finds its material libraries and textures.
    """
    text = _normalise_lines(decode_text(data))
    if _POLYGON_OR_RELATIVE_INDEX.search(text):
        text = _rewrite_faces(text)
    library_lines = re.findall(r"\nmtllib (.+)", text)
    libraries = [_find_libraries(line.strip(), side_files) for line in dict.fromkeys(library_lines)]
    materials = {
        name: (material, path)
        for paths in libraries
        for path in paths
        for name, material in _parse_library(side_files.read(path)).items()
    }

    used_names = {" ".join(name.split()) for name in re.findall(r"\nusemtl (.+)", text)}
    # Blender writes these two names for faces that have no material.
    undefined = used_names - materials.keys() - {"None", "(null)"}
    if undefined and libraries and all(libraries):
        side_files.report(f"its material library does not define {', '.join(sorted(undefined))}")
    read_texture = cache(side_files.read_texture)
    paints = {}
    for name in sorted(used_names & materials.keys()):
        material, path = materials[name]
        file_name, options = _split_map_options(material.get("map_kd", ""))
        paints[name] = Paint(
            colour=_parse_colour(material.get("kd", "")),
            texture=read_texture(file_name, path) if file_name else None,
            uv_scale=(*options.get("s", ()), 1.0, 1.0)[:2],
            uv_offset=(*options.get("o", ()), 0.0, 0.0)[:2],
        )

    # trimesh reads the first library alone. It is given one with just the names, so that it labels each mesh.
    names_only = "".join(f"newmtl {name}\n" for name in paints).encode()
    geometry = f"mtllib names{text}".encode()
    return parse_scene(side_files.mesh, geometry, lambda each: paints.get(each.name, Paint()), {"names": names_only})


def _normalise_lines(text: str) -> str:
    """Put each statement straight after a newline, and remove tabs, comments and faces that have no area."""
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n").replace("\t", " ")
    text = re.sub(r"\n +", "\n", text)
    text = re.sub(r"\n#.*", "", text)
    text = text.replace("\\\n", " ")  # a backslash continues a line
    if "#" in text:
        text = re.sub(r"(\n(?:f|v[tn]?) [^\n#]*)#.*", r"\1", text)
    return re.sub(r"\nf +\S+(?: +\S+)? *(?=\n)", "", text)  # some exporters write loose points and edges as faces


def _rewrite_faces(text: str) -> str:
    """Make every index absolute, and replace each concave face by triangles."""
    lines = text.split("\n")
    positions = []
    counts = {"v": 0, "vt": 0, "vn": 0}  # so far, in the order of a corner's indices
    polygon_lines = []
    polygons = []
    for number, line in enumerate(lines):
        keyword, _, rest = line.partition(" ")
        if keyword in counts:
            counts[keyword] += 1
        if keyword == "v":
            positions.append(rest.split()[:3])
        elif keyword == "f":
            corners = rest.split()
            if "-" in rest:
                corners = [_make_absolute(corner, list(counts.values())) for corner in corners]
                lines[number] = "f " + " ".join(corners)
            if len(corners) > 3:
                polygon_lines.append(number)
                polygons.append([int(corner.partition("/")[0]) - 1 for corner in corners])
    for index, triangles in triangulate_concave(np.array(positions, dtype=float), polygons).items():
        corners = lines[polygon_lines[index]].split()[1:]
        lines[polygon_lines[index]] = "\n".join(f"f {corners[a]} {corners[b]} {corners[c]}" for a, b, c in triangles)
    return "\n".join(lines)


def _make_absolute(corner: str, counts: list[int]) -> str:
    """A negative index counts back from the face's own line."""
    indices = corner.split("/")
    for place, index in enumerate(indices):
        if index.startswith("-"):
            if -int(index) > counts[place]:
                raise ValueError(f"the face corner {corner} points before the start of the file")
            indices[place] = str(counts[place] + 1 + int(index))
    return "/".join(indices)


def _find_libraries(names: str, side_files: SideFiles) -> list[Path]:
    """An `mtllib` line holds one name, which may have spaces, or else several."""
    several = re.split(r"(?<=\.mtl) +", names, flags=re.IGNORECASE)
    paths = []
    for name in several:
        if path := side_files.find(name, (".mtl",)):
            paths.append(path)
        else:
            side_files.report(
                f"cannot find the material library {name} in or near its folder, so it is drawn without it"
            )
    return paths


def _parse_library(data: bytes) -> dict[str, _Material]:
    materials: dict[str, _Material] = {}
    material: _Material = {}
    for line in decode_text(data).splitlines():
        keyword, _, rest = line.replace("\t", " ").strip().partition(" ")
        if keyword.lower() == "newmtl":
            material = materials.setdefault(" ".join(rest.split()), {})
        else:
            material[keyword.lower()] = rest.partition(" # ")[0].strip()
    return materials


def _parse_colour(text: str) -> Array | None:
    """Read one grey level, or red, green and blue, to eight bits. Spectral and CIE XYZ colours give None."""
    with suppress(ValueError):
        levels = np.array(text.partition("#")[0].split()[:3], dtype=float)
        return np.round(np.broadcast_to(np.nan_to_num(levels), 3).clip(0, 1) * 255) / 255
    return None


def _split_map_options(statement: str) -> tuple[str, dict[str, list[float]]]:
    """Split what follows `map_Kd` into the file's name and the options that have numbers."""
    options = {}
    while match := _MAP_OPTION.match(statement):
        if match[1]:
            options[match[1].lower()] = [float(number) for number in match[2].split()]
        statement = statement[match.end() :]
    return statement, options
