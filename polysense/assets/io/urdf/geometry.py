"""A link's <visual> and <collision> elements as one shape."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from polysense.assets import primitives
from polysense.assets.geometry.colliders import Collider
from polysense.assets.io.mesh_files import convert_texture, read_surfaces
from polysense.assets.io.urdf.document import read_number, read_numbers, read_origin
from polysense.assets.shape import Shape, Surface, join_surfaces
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive
from polysense.core.transforms import transform_points


@dataclass
class GeometryReader:
    """Reads the geometry of one URDF's links.

    Attributes:
        urdf: The URDF's absolute path.
        packages: The folder of each ROS package that the user has located.
        visual_materials: The <material> elements that define a colour or a texture, by name.
        files_read: The files that have been read so far.
    """

    urdf: Path
    packages: Mapping[str, Path]
    visual_materials: Mapping[str | None, Element]
    files_read: list[Path] = field(default_factory=list)

    def read_shape(self, link: Element) -> Shape | None:
        """Read a link's geometry.

        Its collision geometry is its physical surface, and is also drawn if it has no visual geometry. A link with
        only visual geometry collides with nothing.

        Args:
            link: A <link>.

        Returns:
            Its shape, in metres in the link's frame, or None if it has no geometry.
        """
        visuals = [surface for visual in link.findall("visual") for surface in self._read_visual(visual)]
        collision_meshes: list[Surface] = []
        colliders: list[Collider] = []
        for collision in link.findall("collision"):
            shape = self._read_geometry(collision)
            origin = read_origin(collision)
            collision_meshes += [_transform_surface(origin, surface) for surface in shape.look]
            colliders += [collider.placed(origin) for collider in shape.colliders]
        if not collision_meshes:
            return Shape(visuals, colliders=()) if visuals else None
        return Shape(visuals or collision_meshes, join_surfaces(collision_meshes), colliders)

    def _read_geometry(self, element: Element) -> Shape:
        """Read the <geometry> of a <visual> or <collision>, in that element's own frame."""
        geometry = element.find("geometry/*")
        if geometry is None:
            raise InputError(f"a <{element.tag}> has no geometry")
        if geometry.tag == "mesh":
            return self._read_mesh(geometry)
        if geometry.tag == "box":
            extents = read_numbers(geometry, "size", 3)
            check_positive("each size of a <box>", extents.min())
            return primitives.box(extents)
        if geometry.tag == "sphere":
            radius = read_number(geometry, "radius")
            check_positive("the radius of a <sphere>", radius)
            return primitives.sphere(radius)
        if geometry.tag == "cylinder":
            radius = read_number(geometry, "radius")
            length = read_number(geometry, "length")
            check_positive("each size of a <cylinder>", min(radius, length))
            return primitives.cylinder(radius, length)
        raise InputError(f"<{geometry.tag}> geometry cannot be ignored: nothing would be left of its <{element.tag}>")

    def _read_mesh(self, mesh: Element) -> Shape:
        scale = read_numbers(mesh, "scale", 3, "1 1 1")
        winding = -1 if scale.prod() < 0 else 1  # a mirror turns triangles inside out
        surfaces = read_surfaces(self._resolve_path(mesh.get("filename", "")), self.files_read)
        return Shape(
            [
                replace(surface, vertices=surface.vertices * scale, faces=surface.faces[:, ::winding])
                for surface in surfaces
            ]
        )

    def _read_visual(self, visual: Element) -> list[Surface]:
        material = visual.find("material")
        if material is not None and len(material) == 0:  # only a reference
            material = self.visual_materials.get(material.get("name"))
        surfaces = list(self._read_geometry(visual).look)
        if material is not None:
            surfaces = [self._apply_material(material, surface) for surface in surfaces]
        origin = read_origin(visual)
        return [_transform_surface(origin, surface) for surface in surfaces]

    def _apply_material(self, material: Element, surface: Surface) -> Surface:
        """A mesh's own texture comes first, then the <material>'s texture, the mesh's colours and the <color>."""
        from PIL import Image

        if surface.texture is not None:
            return surface
        if (texture := material.find("texture")) is not None:
            if surface.uv is None:
                raise InputError("a <texture> is laid on geometry that has no texture coordinates")
            path = self._resolve_path(texture.get("filename", ""))
            self.files_read.append(path)
            with Image.open(path) as image:
                return replace(surface, texture=convert_texture(image), colours=None)
        colour = material.find("color")
        if colour is not None and surface.colours is None:
            rgb = read_numbers(colour, "rgba", 4)[:3]
            return replace(surface, colours=np.tile(rgb, (len(surface.vertices), 1)))
        return surface

    def _resolve_path(self, filename: str) -> Path:
        if not filename.startswith("package://"):
            return (self.urdf.parent / filename.removeprefix("file://")).resolve()
        package, _, relative = filename.removeprefix("package://").partition("/")
        for folder in self._list_package_folders(package):
            if (folder / relative).is_file():
                return (folder / relative).resolve()
        raise InputError(f"cannot find {filename}; say where the package is with packages={{{package!r}: FOLDER}}")

    def _list_package_folders(self, package: str) -> list[Path]:
        """A package is where `packages` says, or else near the URDF, or else along ROS's search paths."""
        if package in self.packages:
            return [self.packages[package]]
        ancestors = list(self.urdf.parents)
        ros1_paths = _read_search_path("ROS_PACKAGE_PATH")
        ros2_paths = [prefix / "share" for prefix in _read_search_path("AMENT_PREFIX_PATH")]
        named = [folder / package for folder in ancestors + ros1_paths + ros2_paths]
        # The package's folder may have another name, as an unpacked archive's does; that is tried last.
        return named + ancestors[:3]


def _read_search_path(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _transform_surface(pose: Array, surface: Surface) -> Surface:
    return replace(surface, vertices=transform_points(pose, surface.vertices))
