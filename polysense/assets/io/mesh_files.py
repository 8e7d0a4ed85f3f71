"""Reading and writing mesh files: OBJ, STL, PLY, GLB and COLLADA."""

import io
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense.assets.gases import Odour
from polysense.assets.geometry import remeshing
from polysense.assets.io import mesh_checks
from polysense.assets.io.units import metres_per, unit_advice
from polysense.assets.materials import Material, resolve_material
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape, Surface, join_surfaces
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError, MeshError, check_positive
from polysense.core.files import count_pixels

FORMATS = (".obj", ".stl", ".ply", ".glb", ".dae")
PLAUSIBLE_SIZES = (0.002, 3.0)  # m: outside this, a file with no stated unit is not taken to be in metres; assumed
MAX_TEXTURE_SIDE = 1024  # pixels
_GENERIC_NAME = re.compile(r"(non)?textured.*|model(_normalized|s)?|mesh(es)?|scene|google_\d+k", re.IGNORECASE)
_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # glTF's y is up


def load_object(
    path: str | PathLike[str],
    material: str | Material = "plastic",
    *,
    name: str | None = None,
    units: str | None = None,
    size: float | None = None,
    mass: float | None = None,
    wall_thickness: float | None = None,
    odour: Odour | None = None,
    split: str | None = None,
) -> Object:
    """Load an object from a mesh file, with its origin moved to the centre of its bounding box.

    Args:
        path: An OBJ, STL, PLY, GLB or COLLADA file. The mesh may be concave, and need not be watertight.
        material: A `Material`, or the name of a built-in one.
        name: Its label in datasets. By default the file's name, or its folder's if the file is just a `model` or
            `textured`.
        units: The file's unit of length: `m`, `cm`, `mm`, `in` or `ft`. With neither this nor `size`, it is metres.
        size: Instead of `units`: the longest side of its bounding box, in metres.
        mass: In kg. By default it follows from its volume and the material's density.
        wall_thickness: In metres. It makes the object a hollow shell.
        odour: Emission of each gas in µmol/(m² s), in place of the material's.
        split: `train`, `validation` or `test`. By default a hash decides.

    Raises:
        MeshError: If the file is missing, damaged or too large, or its size cannot be in metres and no unit is given.
        InputError: If another argument is invalid.
    """
    path = Path(path).expanduser()
    material = resolve_material(material)
    if units is not None and size is not None:
        raise InputError(f"give {path.name} either units or a size, not both")
    if size is not None:
        check_positive("size", size)
    unit_length = 1.0 if units is None else metres_per(units)

    surfaces = read_surfaces(path)
    vertices, _ = join_surfaces(surfaces)
    extent = np.ptp(vertices, axis=0).max()
    centre = (vertices.min(0) + vertices.max(0)) / 2
    units_given = units is not None or size is not None
    if not units_given and not PLAUSIBLE_SIZES[0] <= extent <= PLAUSIBLE_SIZES[1]:
        raise MeshError(f"{path.name} would be {extent:.3g} m across; {unit_advice(extent)}")
    # The shape has unit size, so that one cache entry serves the file at every scale.
    shape = Shape([replace(surface, vertices=(surface.vertices - centre) / extent) for surface in surfaces])
    return Object(
        name=_choose_label(path) if name is None else name,
        shape=shape,
        material=material,
        scale=float(size or extent * unit_length),
        mass=mass,
        wall_thickness=wall_thickness,
        odour=odour,
        split=split,
        units_given=units_given,
    )


def read_surfaces(path: Path, files_read: list[Path] | None = None) -> list[Surface]:
    """Read and check the meshes in a file.

    Args:
        path: The mesh file.
        files_read: A list that gains this file, and the material and texture files that it names.

    Returns:
        Its meshes with z up and their normals outwards, in the file's own units. COLLADA states its unit, and is
        converted to metres.

    Raises:
        MeshError: If the file is missing, empty, truncated, damaged or too large.
    """
    suffix = path.suffix.lower()
    data = _read_checked_bytes(path)
    try:
        with np.errstate(all="ignore"):
            surfaces = _parse_surfaces(path, data, [] if files_read is None else files_read)
    except MeshError:
        raise
    except Exception as error:  # trimesh's parsers raise whatever they trip over
        raise MeshError(f"{path.name} is cut off or damaged: {type(error).__name__}: {error}") from error
    if not surfaces:
        raise MeshError(f"{path.name} has no triangles; it is empty, cut off or only a point cloud")
    if suffix == ".glb":
        surfaces = [replace(surface, vertices=surface.vertices @ _Y_UP_TO_Z_UP.T) for surface in surfaces]

    vertices, faces = join_surfaces(surfaces)
    if not np.isfinite(vertices).all():
        raise MeshError(f"{path.name} has vertices that are not finite (NaN or infinity)")
    if remeshing.face_areas(vertices, faces).sum() <= 1e-9 * np.ptp(vertices, axis=0).max() ** 2:
        raise MeshError(f"{path.name} has no area: its triangles are all points or lines")
    if suffix == ".obj" and mesh_checks.obj_looks_truncated(data, vertices, faces):
        raise MeshError(
            f"{path.name} looks cut off: its faces stop and leave it open (if it is whole, add a last line `# end`)"
        )
    return _orient_outwards(surfaces)


def convert_texture(image: Any) -> Array:
    """Convert an image into a texture of at most `MAX_TEXTURE_SIDE` pixels a side.

    Args:
        image: A Pillow image.

    Returns:
        (height, width, 3) uint8 RGB.

    Raises:
        MeshError: If the image is too large to decode.
    """
    limits.TEXTURE.check("a texture", image.width * image.height, MeshError)
    image = image.convert("RGB")
    image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE), reducing_gap=1.0)
    return np.array(image)


def write_glb(shape: Shape, path: Path) -> None:
    """Write a shape's visual meshes as a GLB file, from which `load_object` gives them back.

    Args:
        shape: It is written in its own units.
        path: The file to write.
    """
    import trimesh
    from PIL import Image

    meshes = []
    for surface in shape.look:
        mesh = trimesh.Trimesh(surface.vertices @ _Y_UP_TO_Z_UP, surface.faces, process=False)
        if surface.texture is not None:
            material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(surface.texture))
            mesh.visual = trimesh.visual.TextureVisuals(surface.uv, material)
        elif surface.colours is not None:
            mesh.visual.vertex_colors = np.round(surface.colours * 255).astype(np.uint8)
        meshes.append(mesh)
    path.write_bytes(trimesh.Scene(meshes).export(file_type="glb"))


def _choose_label(path: Path) -> str:
    """Take the first of the file's name and its folders' names that says something about the object."""
    names = [path.stem, *(folder.name for folder in path.resolve().parents[:3])]
    return next((name for name in names if name and not _GENERIC_NAME.fullmatch(name)), path.stem)


def _read_checked_bytes(path: Path) -> bytes:
    """Read a file, refusing all that can be refused before parsing. OBJ and ASCII STL come back as valid UTF-8."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise MeshError(f"there is no mesh file at {path}")
    if suffix not in FORMATS:
        raise MeshError(f"{path.name} is not a kind of mesh that polysense reads ({', '.join(FORMATS)})")
    limits.MESH_FILE.check(path.name, path.stat().st_size, MeshError)
    data = path.read_bytes()
    if not data.strip():
        raise MeshError(f"{path.name} is empty")
    if problem := mesh_checks.find_truncation(suffix, data):
        raise MeshError(f"{path.name} is cut off or damaged: {problem}")
    limits.TRIANGLES.check(path.name, mesh_checks.count_declared_triangles(suffix, data), MeshError)
    if suffix == ".obj" or (suffix == ".stl" and not mesh_checks.is_binary_stl(data)):
        return data.decode("utf-8-sig", errors="replace").encode()
    return data


def _parse_surfaces(path: Path, data: bytes, files_read: list[Path]) -> list[Surface]:
    import trimesh

    file_type = path.suffix.lower().removeprefix(".")
    files_read.append(path)
    resolver = _make_resolver(path, files_read)
    scene = trimesh.load_scene(io.BytesIO(data), file_type, resolver, process=False)
    limits.TEXTURE.check(f"a texture of {path.name}", resolver.max_pixels, MeshError)
    # A scene graph may instance one mesh many times, so count before flattening it.
    instances = (scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry)
    triangles = sum(len(getattr(instance, "faces", ())) for instance in instances)
    limits.TRIANGLES.check(path.name, triangles, MeshError)
    if file_type == "dae" and scene.units:
        scene = scene.convert_units("meters")
    return [_convert_mesh(mesh) for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]


def _make_resolver(path: Path, files_read: list[Path]) -> Any:
    """Make a trimesh resolver that finds the materials and textures that a mesh names, and records them."""
    from trimesh.resolvers import FilePathResolver

    class RecordingResolver(FilePathResolver):
        max_pixels = 0  # recorded since trimesh would go on without a texture that Pillow refuses

        def get(self, name: str) -> bytes:
            data = super().get(name)
            folder = path.parent.resolve()
            for spelling in (name.strip(), name.strip().lstrip("/"), Path(name).name):
                candidate = (folder / spelling).resolve()
                if candidate.is_relative_to(folder) and candidate.is_file():
                    files_read.append(candidate)
            self.max_pixels = max(self.max_pixels, count_pixels(io.BytesIO(data)))
            return data

    return RecordingResolver(str(path))


def _convert_mesh(mesh: Any) -> Surface:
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
    if visual.uv is not None:
        surface = replace(surface, uv=np.nan_to_num(np.array(visual.uv)[used, :2]))
        image = getattr(visual.material, "image", None) or getattr(visual.material, "baseColorTexture", None)
        # Where a texture is absent, trimesh puts a 2 x 2 grey one in its place.
        if image is not None and max(image.size) > 2:
            return replace(surface, texture=convert_texture(image))
    colour: Array = np.array(visual.material.main_color[:3]) / 255
    if np.ptp(colour) == 0 and visual.uv is not None:
        return surface  # a grey that was only meant to lie under the absent texture
    return replace(surface, colours=np.tile(colour, (len(used), 1)))


def _orient_outwards(surfaces: list[Surface]) -> list[Surface]:
    """Flip the triangles that wind the wrong way, as some exporters leave them."""
    import trimesh

    vertices, faces = join_surfaces(surfaces)
    points, inverse = remeshing.merge_vertices(vertices)
    mesh = trimesh.Trimesh(points, inverse[faces], process=False)
    flip = np.zeros(len(faces), dtype=bool)
    if not mesh.is_winding_consistent:
        original_normals = remeshing.area_vectors(points, mesh.faces)
        trimesh.repair.fix_normals(mesh, multibody=True)
        flip = np.einsum("ni,ni->n", remeshing.area_vectors(points, mesh.faces), original_normals) < 0
    signed_volume = np.linalg.det((points - points.mean(0))[mesh.faces]).sum() / 6
    if signed_volume < 0:
        flip = ~flip

    boundaries = np.cumsum([len(surface.faces) for surface in surfaces])[:-1]
    return [
        replace(surface, faces=np.where(flipped[:, None], surface.faces[:, ::-1], surface.faces))
        for surface, flipped in zip(surfaces, np.split(flip, boundaries), strict=True)
    ]
