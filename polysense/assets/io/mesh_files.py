"""Users' meshes: OBJ, STL, PLY, GLB and COLLADA."""

import io
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense.assets import materials
from polysense.assets.gases import Odour
from polysense.assets.geometry import remeshing
from polysense.assets.io.mesh_checks import cut_off, obj_stops_short, promised_triangles, stl_is_binary
from polysense.assets.io.units import metres_per, unit_advice
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape, Surface, join_surfaces
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError, MeshError, check_positive
from polysense.core.files import count_pixels

FORMATS = (".obj", ".stl", ".ply", ".glb", ".dae")
BELIEVABLE = (0.002, 3.0)  # m: outside this, a file with no stated unit is not taken to be in metres
LARGEST_TEXTURE = 1024  # pixels a side
_SAYS_NOTHING = re.compile(r"(non)?textured.*|model(_normalized|s)?|mesh(es)?|scene|google_\d+k", re.IGNORECASE)
_Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # glTF's y is up; ours is z


def load_object(
    path: str | PathLike[str],
    material: str | materials.Material = "plastic",
    *,
    name: str | None = None,
    units: str | None = None,
    size: float | None = None,
    mass: float | None = None,
    wall_thickness: float | None = None,
    odour: Odour | None = None,
    split: str | None = None,
) -> Object:
    """An object from a mesh file, with its origin moved to the middle of its box.

    Give the file's `units`, or the object's `size` (its longest side, in metres); with neither, the file
    is taken to be in metres. `mass` is in kg. `wall_thickness`, in metres, makes it hollow. `name` is its
    label in datasets, and defaults to the file's, or its folder's if the file is just a `model` or `textured`.
    """
    path = Path(path).expanduser()
    made_of = materials.resolve_material(material)
    if units is not None and size is not None:
        raise InputError(f"give {path.name} either units or a size, not both")
    if size is not None:
        check_positive("size", size)
    unit = 1.0 if units is None else metres_per(units)
    surfaces = read_surfaces(path)
    vertices = join_surfaces(surfaces)[0]
    extent, middle = np.ptp(vertices, axis=0).max(), (vertices.min(0) + vertices.max(0)) / 2
    stated = units is not None or size is not None
    if not stated and not BELIEVABLE[0] <= extent <= BELIEVABLE[1]:
        raise MeshError(f"{path.name} would be {extent:.3g} m across; {unit_advice(extent)}")
    shape = Shape([replace(surface, vertices=(surface.vertices - middle) / extent) for surface in surfaces])
    label = _label(path) if name is None else name
    return Object(
        label,
        shape,
        made_of,
        float(size or extent * unit),
        mass,
        wall_thickness,
        odour,
        split=split,
        units_given=stated,
    )


def _label(path: Path) -> str:
    names = (path.stem, *(folder.name for folder in path.resolve().parents[:3]))
    return next((name for name in names if name and not _SAYS_NOTHING.fullmatch(name)), path.stem)


def read_surfaces(path: Path, opened: list[Path] | None = None) -> list[Surface]:
    """The triangles in a file, in its own units, z up and facing outwards. `opened` gains each file read."""
    import trimesh

    suffix = path.suffix.lower()
    if not path.is_file():
        raise MeshError(f"there is no mesh file at {path}")
    if suffix not in FORMATS:
        raise MeshError(f"{path.name} is not a kind of mesh that polysense reads ({', '.join(FORMATS)})")
    limits.MESH_FILE.check(path.name, path.stat().st_size, MeshError)
    data = path.read_bytes()
    if not data.strip():
        raise MeshError(f"{path.name} is empty")
    if problem := cut_off(suffix, data):
        raise MeshError(f"{path.name} is cut off or damaged: {problem}")
    limits.TRIANGLES.check(path.name, promised_triangles(suffix, data), MeshError)
    if suffix == ".obj" or (suffix == ".stl" and not stl_is_binary(data)):
        data = data.decode("utf-8-sig", errors="replace").encode()
    try:
        with np.errstate(all="ignore"):
            resolver = _resolver(path, [] if opened is None else opened)
            scene = trimesh.load_scene(io.BytesIO(data), suffix[1:], resolver, process=False)
            limits.TEXTURE.check(f"a texture of {path.name}", resolver.most_pixels, MeshError)
            drawn = (scene.geometry[scene.graph[name][1]] for name in scene.graph.nodes_geometry)
            limits.TRIANGLES.check(path.name, sum(len(getattr(each, "faces", ())) for each in drawn), MeshError)
            if suffix == ".dae" and scene.units:  # COLLADA states its unit
                scene = scene.convert_units("meters")
            meshes = [mesh for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
            surfaces = [_surface(mesh) for mesh in meshes]
    except MeshError:
        raise
    except Exception as error:  # trimesh's parsers raise whatever they trip over
        raise MeshError(f"{path.name} is cut off or damaged: {type(error).__name__}: {error}") from error
    if not surfaces:
        raise MeshError(f"{path.name} has no triangles; it is empty, cut off or only a point cloud")
    if suffix == ".glb":
        surfaces = [replace(surface, vertices=surface.vertices @ _Y_UP.T) for surface in surfaces]
    vertices, faces = join_surfaces(surfaces)
    if not np.isfinite(vertices).all():
        raise MeshError(f"{path.name} has vertices that are not finite (NaN or infinity)")
    area = np.linalg.norm(remeshing.area_vectors(vertices, faces), axis=1).sum()
    if area <= 1e-9 * np.ptp(vertices, axis=0).max() ** 2:
        raise MeshError(f"{path.name} has no area: its triangles are all points or lines")
    if suffix == ".obj" and obj_stops_short(data, vertices, faces):
        raise MeshError(
            f"{path.name} looks cut off: its faces stop and leave it open (if it is whole, add a last line `# end`)"
        )
    return _facing_outwards(surfaces)


def texture_of(picture: Any) -> Array:
    """A Pillow image as a texture of a workable size."""
    limits.TEXTURE.check("a texture", picture.width * picture.height, MeshError)
    picture = picture.convert("RGB")
    picture.thumbnail((LARGEST_TEXTURE, LARGEST_TEXTURE), reducing_gap=1.0)
    return np.array(picture)


def _resolver(path: Path, opened: list[Path]) -> Any:
    """Finds the materials and textures that a mesh names, and notes them."""
    from trimesh.resolvers import FilePathResolver

    class Noting(FilePathResolver):
        most_pixels = 0  # trimesh would go on without a texture that Pillow refuses

        def get(self, name: str) -> bytes:
            data, home = super().get(name), path.parent.resolve()
            places = ((home / each).resolve() for each in (name.strip(), name.strip().lstrip("/"), Path(name).name))
            opened.extend(place for place in places if place.is_relative_to(home) and place.is_file())
            self.most_pixels = max(self.most_pixels, count_pixels(io.BytesIO(data)))
            return data

    opened.append(path)
    return Noting(str(path))


def write_glb(shape: Shape, path: Path) -> None:
    """Save a shape's look, in its own units, so that `load_object` gives it back."""
    import trimesh
    from PIL import Image

    meshes = []
    for surface in shape.look:
        mesh = trimesh.Trimesh(surface.vertices @ _Y_UP, surface.faces, process=False)
        if surface.texture is not None:
            picture = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(surface.texture))
            mesh.visual = trimesh.visual.TextureVisuals(surface.uv, picture)
        elif surface.colours is not None:
            mesh.visual.vertex_colors = np.round(surface.colours * 255).astype(np.uint8)
        meshes.append(mesh)
    path.write_bytes(trimesh.Scene(meshes).export(file_type="glb"))


def _surface(mesh: Any) -> Surface:
    if mesh.vertices.shape[1:] != (3,):
        raise ValueError("a vertex lacks a coordinate")
    kept, faces = np.unique(mesh.faces, return_inverse=True)
    surface = Surface(np.array(mesh.vertices[kept], dtype=np.float64), faces.reshape(-1, 3))
    visual = mesh.visual
    if visual.kind in ("vertex", "face"):
        return replace(surface, colours=np.array(visual.vertex_colors)[kept, :3] / 255)
    if visual.kind != "texture":
        return surface
    if visual.uv is not None:
        surface = replace(surface, uv=np.nan_to_num(np.array(visual.uv)[kept, :2]))
    paint = visual.material
    picture = getattr(paint, "image", None) or getattr(paint, "baseColorTexture", None)
    # Where a texture is absent, trimesh puts a 2 x 2 grey one in its place.
    if picture is not None and visual.uv is not None and max(picture.size) > 2:
        return replace(surface, texture=texture_of(picture))
    colour: Array = np.array(paint.main_color[:3]) / 255
    if np.ptp(colour) == 0 and visual.uv is not None:
        return surface  # a grey that was only meant to lie under the absent texture
    return replace(surface, colours=np.tile(colour, (len(kept), 1)))


def _facing_outwards(surfaces: list[Surface]) -> list[Surface]:
    """Mend triangles that wind the wrong way, as some exporters leave them."""
    import trimesh

    vertices, faces = join_surfaces(surfaces)
    points, merged = remeshing.merge_vertices(vertices)
    flip = np.zeros(len(faces), dtype=bool)
    mesh = trimesh.Trimesh(points, merged[faces], process=False)
    if not mesh.is_winding_consistent:
        trimesh.repair.fix_normals(mesh, multibody=True)
        flip = np.einsum("ni,ni->n", *(remeshing.area_vectors(points, f) for f in (mesh.faces, merged[faces]))) < 0
    if np.linalg.det((points - points.mean(0))[mesh.faces]).sum() < 0:
        flip = ~flip
    flips = np.split(flip[:, None], np.cumsum([len(surface.faces) for surface in surfaces])[:-1])
    return [replace(s, faces=np.where(f, s.faces[:, ::-1], s.faces)) for s, f in zip(surfaces, flips, strict=True)]
