"""A link's <visual> and <collision> elements as one shape."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from polysense.assets import primitives
from polysense.assets.io.mesh_files import read_surfaces, texture_of
from polysense.assets.io.urdf.document import number, numbers, origin_of
from polysense.assets.shape import Shape, Surface, join_surfaces
from polysense.core.errors import InputError, check_positive
from polysense.core.transforms import transform_points


@dataclass
class Solids:
    """Reads the geometry of one URDF. `opened` lists the files that it took."""

    urdf: Path
    packages: Mapping[str, Path]
    paints: Mapping[str | None, Element]  # the <material>s, by name
    opened: list[Path] = field(default_factory=list)

    def shape(self, link: Element) -> Shape | None:
        """It is felt as its collision geometry, and drawn as its visual geometry or else as that too."""
        looks = [surface for each in link.findall("visual") for surface in self._drawn(each)]
        felt = [(self._geometry(each), origin_of(each)) for each in link.findall("collision")]
        if not felt:
            return Shape(looks, colliders=()) if looks else None
        surfaces = [replace(s, vertices=transform_points(at, s.vertices)) for shape, at in felt for s in shape.look]
        colliders = [piece.placed(at) for shape, at in felt for piece in shape.colliders]
        return Shape(looks or surfaces, join_surfaces(surfaces), colliders)

    def _geometry(self, element: Element) -> Shape:
        form = element.find("geometry/*")
        if form is None:
            raise InputError(f"a <{element.tag}> has no geometry")
        if form.tag == "mesh":
            scale = numbers(form, "scale", 3, "1 1 1")
            order = -1 if scale.prod() < 0 else 1  # a mirror turns triangles inside out
            surfaces = read_surfaces(self._find(form.get("filename", "")), self.opened)
            return Shape([replace(s, vertices=s.vertices * scale, faces=s.faces[:, ::order]) for s in surfaces])
        if form.tag not in ("box", "sphere", "cylinder"):
            raise InputError(f"<{form.tag}> geometry cannot be ignored: nothing would be left of its <{element.tag}>")
        sizes = numbers(form, "size", 3) if form.tag == "box" else [number(form, "radius")]
        sizes = [*sizes, number(form, "length")] if form.tag == "cylinder" else sizes
        check_positive(f"each size of a <{form.tag}>", min(sizes))
        return primitives.box(sizes) if form.tag == "box" else getattr(primitives, form.tag)(*sizes)

    def _drawn(self, visual: Element) -> list[Surface]:
        """A mesh keeps its own colours if it has any; otherwise it takes the <material>'s."""
        from PIL import Image

        paint = visual.find("material")
        paint = paint if paint is None or len(paint) else self.paints.get(paint.get("name"))
        colour, picture = (None if paint is None else paint.find(tag) for tag in ("color", "texture"))
        found = []
        for surface in self._geometry(visual).look:
            if picture is not None and surface.texture is None:
                if surface.uv is None:
                    raise InputError("a <texture> is laid on geometry that has no texture coordinates")
                self.opened.append(path := self._find(picture.get("filename", "")))
                with Image.open(path) as image:
                    surface = replace(surface, texture=texture_of(image), colours=None)
            elif colour is not None and surface.colours is None and surface.texture is None:
                surface = replace(surface, colours=np.tile(numbers(colour, "rgba", 4)[:3], (len(surface.vertices), 1)))
            found.append(replace(surface, vertices=transform_points(origin_of(visual), surface.vertices)))
        return found

    def _find(self, name: str) -> Path:
        """A `package://` path is looked for in `packages`, near the URDF, and then along ROS's search paths."""
        if not name.startswith("package://"):
            return (self.urdf.parent / name.removeprefix("file://")).resolve()
        package, _, rest = name.removeprefix("package://").partition("/")
        searched = [Path(each) for each in os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep) if each]
        searched += [Path(each, "share") for each in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if each]
        near = list(self.urdf.parents)
        # The package's folder may have another name, as an unpacked archive's does; that is tried last.
        roots = [*(folder / package for folder in (*near, *searched)), *near[:3]]
        for root in [Path(self.packages[package])] if package in self.packages else roots:
            if (root / rest).is_file():
                return (root / rest).resolve()
        raise InputError(f"cannot find {name}; say where the package is with packages={{{package!r}: FOLDER}}")
