"""Convex parts, and shapes built from them. Lengths are in the shape's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from polysense.assets.geometry import remeshing
from polysense.assets.geometry.colliders import Collider, capsule, hull_corners
from polysense.assets.shape import Shape, Surface
from polysense.core.arrays import Array, Vector
from polysense.core.transforms import CORNERS, Point, pose, transform_points

Paint = Vector | Callable[[Array], Array] | None  # one colour, a colour for each point, or the material's


@dataclass(frozen=True, eq=False)
class Part:
    """The convex hull of some points. A part that is only `decoration` is drawn and not felt."""

    points: Array
    paint: Paint = None
    decoration: bool = False

    def at(self, position: Point = (0, 0, 0), rpy: Point = (0, 0, 0)) -> "Part":
        """The part turned about the origin, then moved."""
        return replace(self, points=transform_points(pose(position, rpy), self.points))

    def surface(self, detail: float) -> Surface:
        """Its triangles. Where it is painted point by point, no edge is longer than `detail`."""
        vertices, faces = hull_mesh(self.points)
        if callable(self.paint):
            vertices, faces = remeshing.refine(vertices, faces, detail)
            return Surface(vertices, faces, self.paint(vertices).clip(0, 1))
        return Surface(vertices, faces, None if self.paint is None else np.tile(self.paint, (len(vertices), 1)))


def hull_mesh(points: Array) -> tuple[Array, Array]:
    """Vertices and outward faces of a convex hull."""
    hull = ConvexHull(points)
    inward = np.einsum("ni,ni->n", remeshing.area_vectors(points, hull.simplices), hull.equations[:, :3]) < 0
    return remeshing.used(points, np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices))


def globe(rings: int) -> Array:
    """Points on the unit sphere: both poles, and circles of latitude that include the equator."""
    tilt, turn = np.meshgrid(np.linspace(0, np.pi, rings + 1)[1:-1], np.arange(2 * rings) * np.pi / rings)
    around = np.stack([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)], axis=-1)
    return np.concatenate([around.reshape(-1, 3), [[0, 0, 1], [0, 0, -1]]])


def ellipsoid(radii: Point | float, paint: Paint = None, rings: int = 16) -> Part:
    """An ellipsoid about the origin."""
    return Part(globe(rings) * radii, paint)


def limb(*stations: tuple[Point, Point | float], paint: Paint = None, rings: int = 12) -> Part:
    """A skin drawn tight over ellipsoids, each given as (centre, radii)."""
    return Part(np.concatenate([globe(rings) * radii + centre for centre, radii in stations]), paint)


def slab(extents: Point, rounding: float = 0.0, paint: Paint = None) -> Part:
    """A box about the origin, with its edges rounded to the given radius."""
    corners = (CORNERS * 2 - 1) * (np.divide(extents, 2) - rounding)
    return Part((corners[:, None] + globe(8) * rounding).reshape(-1, 3) if rounding else corners, paint)


def turned(profile: Sequence[tuple[float, float]], paint: Paint = None, sides: int = 64) -> Part:
    """A convex profile of (radius, z), turned about z."""
    turn = np.arange(sides) * 2 * np.pi / sides
    rings = [np.column_stack([r * np.cos(turn), r * np.sin(turn), np.full(sides, z)]) for r, z in profile]
    return Part(np.concatenate(rings), paint)


def rod(start: Point, end: Point, radius: float, paint: Paint = None, sides: int = 24) -> Part:
    """A cylinder between the centres of its two ends."""
    around = capsule(start, end, radius)
    return Part(
        transform_points(around.pose, turned([(radius, z * around.size[1]) for z in (-1, 1)], sides=sides).points),
        paint,
    )


def decoration(part: Part) -> Part:
    """The part as something that only cameras notice."""
    return replace(part, decoration=True)


def union(meshes: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The outer surface of closed meshes that overlap."""
    if len(meshes) == 1:
        return meshes[0]
    from manifold3d import Manifold, Mesh64, OpType

    solids = [Manifold(Mesh64(np.ascontiguousarray(v), f.astype(np.uint64))) for v, f in meshes]
    mesh = Manifold.batch_boolean(solids, OpType.Add).to_mesh64()
    return np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, dtype=np.int64)


def assemble(parts: Sequence[Part], colliders: Sequence[Collider] | None = None, detail: float = 0.004) -> Shape:
    """One shape from parts. Each part collides as its own hull, unless `colliders` are given."""
    felt = [part for part in parts if not part.decoration]
    if colliders is None:
        colliders = [Collider("hull", hull_corners(part.points)) for part in felt]
    solid = union([hull_mesh(part.points) for part in felt])
    return Shape([part.surface(detail) for part in parts], solid, colliders)


def box(extents: Point, paint: Paint = None) -> Shape:
    """A box about the origin."""
    return assemble([slab(extents, paint=paint)], [Collider("box", np.divide(extents, 2))])


def sphere(radius: float, paint: Paint = None) -> Shape:
    """A sphere about the origin."""
    return assemble([ellipsoid(radius, paint, rings=48)], [Collider("sphere", np.array([radius]))])


def cylinder(radius: float, height: float, paint: Paint = None) -> Shape:
    """A cylinder about the origin, along z."""
    return assemble([turned([(radius, -height / 2), (radius, height / 2)], paint, sides=48)])
