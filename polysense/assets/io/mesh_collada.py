"""COLLADA files. trimesh parses them, once their polygons are rewritten as triangles."""

import io
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from typing_extensions import override

from polysense.assets.geometry.polygons import triangulate_outline, triangulate_polygons
from polysense.assets.io.mesh_scenes import Y_UP_TO_Z_UP, Paint, parse_scene
from polysense.assets.io.mesh_side_files import SideFiles
from polysense.assets.shape import Surface
from polysense.core.arrays import Array
from polysense.core.errors import MeshError

# From the specification's table of each convention's right, up and inward axes.
_TO_Z_UP = {"X_UP": np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]), "Y_UP": Y_UP_TO_Z_UP, "Z_UP": None}
_DEFAULT_UP_AXIS = "Y_UP"  # the specification's


class ColladaFile(NamedTuple):
    """What a COLLADA file holds.

    Attributes:
        surfaces: Its meshes, in its own units and axes.
        unit_length: Its unit in metres.
        to_z_up: (3, 3) the rotation that takes its up axis to z, or None if that is z.
    """

    surfaces: list[Surface]
    unit_length: float
    to_z_up: Array | None


class _Images(dict[str, bytes]):
    """Gives trimesh each image that it asks for, checked and reduced to a texture, since it hides its own failures."""

    def __init__(self, side_files: SideFiles) -> None:
        self.side_files = side_files
        self.refusal: MeshError | None = None

    @override
    def get(self, name: str, default: Any = None) -> Any:
        """Give an image as a bitmap file, or `default` if it is missing, damaged or too large."""
        from PIL import Image

        if name not in self:
            try:
                texture = self.side_files.read_texture(name)
            except MeshError as error:
                self.refusal = error
                return default
            if texture is None:
                return default
            bitmap = io.BytesIO()
            Image.fromarray(texture).save(bitmap, "BMP")
            self[name] = bitmap.getvalue()
        return self[name]


def read_collada(data: bytes, side_files: SideFiles) -> ColladaFile:
    """Read a COLLADA file.

    Args:
        data: Its contents.
        side_files: Finds its textures.

    Raises:
        MeshError: If its unit or its up axis is invalid.
    """
    root = ElementTree.fromstring(data)
    unit = root.find("{*}asset/{*}unit")
    # Exporters in some locales write a decimal comma.
    unit_length = 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
    if not 0 < unit_length < np.inf:
        raise MeshError(f"{side_files.mesh.name} states a unit of {unit_length:g} m")
    up_axis = root.findtext("{*}asset/{*}up_axis", "").strip().upper() or _DEFAULT_UP_AXIS
    if up_axis not in _TO_Z_UP:
        raise MeshError(f"{side_files.mesh.name} has the up axis {up_axis}, which is none of {', '.join(_TO_Z_UP)}")

    _report_unread_parts(root, side_files)
    _unbind_missing_materials(root, side_files)
    for mesh in root.iterfind(".//{*}mesh"):
        for primitive in mesh.findall("{*}polylist") + mesh.findall("{*}polygons"):
            _rewrite_as_triangles(mesh, primitive)
    images = _Images(side_files)

    def find_paint(material: Any) -> Paint:
        image = material.baseColorTexture
        return Paint(np.array(material.main_color[:3]) / 255, None if image is None else np.array(image))

    surfaces = parse_scene(side_files.mesh, ElementTree.tostring(root), find_paint, images)
    if images.refusal:
        raise images.refusal
    return ColladaFile(surfaces, unit_length, _TO_Z_UP[up_axis])


def _report_unread_parts(root: Element, side_files: SideFiles) -> None:
    """trimesh passes over these without a word."""
    readable = {f"#{element.get('id')}" for element in root.iterfind(".//{*}geometry/{*}mesh/..")}
    readable |= {f"#{element.get('id')}" for element in root.iterfind(".//{*}node")}
    for kind in ("geometry", "node", "controller"):
        for instance in root.iterfind(f".//{{*}}node/{{*}}instance_{kind}"):
            if instance.get("url") not in readable:
                side_files.report(f"its {kind} {instance.get('url')} is not a plain mesh in this file, and is left out")


def _unbind_missing_materials(root: Element, side_files: SideFiles) -> None:
    """The parser would drop the geometry along with a material that it cannot find or read."""
    import collada

    libraries = Element(root.tag)
    for kind in ("images", "effects", "materials"):
        libraries.extend(root.findall(f"{{*}}library_{kind}"))
    parsed = collada.Collada(io.BytesIO(ElementTree.tostring(libraries)), ignore=[collada.DaeError])
    defined = {f"#{material.id}" for material in parsed.materials}
    for bindings in root.findall(".//{*}bind_material/{*}technique_common"):
        for binding in bindings.findall("{*}instance_material"):
            if (target := binding.get("target")) not in defined:
                side_files.report(f"the material {target} is missing or damaged, so it is drawn without it")
                bindings.remove(binding)


def _rewrite_as_triangles(mesh: Element, primitive: Element) -> None:
    """Turn a <polylist> or <polygons>, whose faces may be concave or have holes, into <triangles>."""
    inputs = primitive.findall("{*}input")
    offsets = {element.get("semantic"): int(element.get("offset", 0)) for element in inputs}
    stride = 1 + max(int(element.get("offset", 0)) for element in inputs)
    position_column = offsets["VERTEX"]
    positions = _read_positions(mesh)

    def read_corners(element: Element) -> Array:
        return np.array((element.text or "").split(), dtype=np.int64).reshape(-1, stride)

    polygons = [read_corners(element) for element in primitive.findall("{*}p")]
    if polygons and primitive.tag.endswith("polylist"):
        sizes = np.array(primitive.findtext("{*}vcount", "").split(), dtype=np.int64)
        if sizes.sum() != len(polygons[0]):
            raise ValueError(f"a <polylist> has {len(polygons[0])} corners, but its <vcount> needs {sizes.sum()}")
        if (sizes == 3).all():
            return
        polygons = np.split(polygons[0], np.cumsum(sizes)[:-1])
    triangulations = triangulate_polygons(positions, [polygon[:, position_column].tolist() for polygon in polygons])
    indices = [polygon[triangles].ravel() for polygon, triangles in zip(polygons, triangulations, strict=True)]
    for holed in primitive.findall("{*}ph"):
        loops = [read_corners(element) for element in holed.findall("{*}p") + holed.findall("{*}h")]
        outline, *holes = (positions[loop[:, position_column]] for loop in loops)
        indices.append(np.concatenate(loops)[triangulate_outline(outline, holes)].ravel())

    namespace = primitive.tag[: primitive.tag.rfind("}") + 1]
    primitive.tag = f"{namespace}triangles"
    primitive[:] = inputs
    text = " ".join(str(index) for each in indices for index in each.tolist())
    ElementTree.SubElement(primitive, f"{namespace}p").text = text


def _read_positions(mesh: Element) -> Array:
    """Read the (n, 3) positions of a <mesh>'s vertices."""
    reference = mesh.find("{*}vertices/{*}input[@semantic='POSITION']")
    for source in mesh.iterfind("{*}source"):
        if reference is not None and reference.get("source") == f"#{source.get('id')}":
            return np.array(source.findtext("{*}float_array", "").split(), dtype=float).reshape(-1, 3)
    raise ValueError("a <mesh> has no positions")
