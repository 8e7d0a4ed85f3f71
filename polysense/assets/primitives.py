"""Convex primitives, and shapes assembled from them. Lengths are in the shape's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from polysense.assets.geometry import remeshing
from polysense.assets.geometry.colliders import Collider, capsule, hull_corners
from polysense.assets.shape import Shape, Surface
from polysense.core.arrays import Array, Vector
from polysense.core.transforms import CORNERS, Point, pose, transform_points

MAX_PAINTED_EDGE = 0.004  # the longest visual edge where paint varies from point to point; assumed

ColourField = Callable[[Array], Array]  # points (n, 3) to sRGB (n, 3)
Paint = Vector | ColourField | None  # one sRGB colour from 0 to 1, a colour for each point, or the material's


@dataclass(frozen=True, eq=False)
class Part:
    """A convex part of a shape.

    Attributes:
        points: (n, 3) whose convex hull it is.
        paint: Its colour.
        decoration: Whether it is visual only: drawn, but neither touched nor collided.
    """

    points: Array
    paint: Paint = None
    decoration: bool = False

    def at(self, position: Point = (0, 0, 0), rpy: Point = (0, 0, 0)) -> "Part":
        """Make a copy that is rotated about the origin, then translated.

        Args:
            position: The translation.
            rpy: Roll, pitch and yaw, in rad.
        """
        return replace(self, points=transform_points(pose(position, rpy), self.points))

    def surface(self, max_edge: float = np.inf) -> Surface:
        """Triangulate it as a visual mesh.

        Args:
            max_edge: The longest edge, if its paint varies from point to point.
        """
        vertices, faces = hull_mesh(self.points)
        if self.paint is None:
            return Surface(vertices, faces)
        if callable(self.paint):
            vertices, faces = remeshing.refine(vertices, faces, max_edge)
            return Surface(vertices, faces, self.paint(vertices).clip(0, 1))
        return Surface(vertices, faces, np.tile(self.paint, (len(vertices), 1)))


def hull_mesh(points: Array) -> tuple[Array, Array]:
    """Triangulate a convex hull.

    Args:
        points: (n, 3), not all in one plane.

    Returns:
        Vertices (k, 3), and faces (m, 3) whose normals point outwards.
    """
    hull = ConvexHull(points)
    outward_normals = hull.equations[:, :3]
    inverted = np.einsum("ni,ni->n", remeshing.area_vectors(points, hull.simplices), outward_normals) < 0
    faces = np.where(inverted[:, None], hull.simplices[:, ::-1], hull.simplices)
    return remeshing.drop_unused_vertices(points, faces)


def sphere_points(rings: int) -> Array:
    """Sample the unit sphere on circles of latitude, and at both poles.

    Args:
        rings: The number of bands from pole to pole. An even number includes the equator.

    Returns:
        (n, 3) unit vectors.
    """
    polar, azimuth = np.meshgrid(np.linspace(0, np.pi, rings + 1)[1:-1], np.arange(2 * rings) * np.pi / rings)
    circles = np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1)
    return np.concatenate([circles.reshape(-1, 3), [[0, 0, 1], [0, 0, -1]]])


def ellipsoid(radii: Point | float, paint: Paint = None, rings: int = 16) -> Part:
    """Make an ellipsoid about the origin.

    Args:
        radii: Its semi-axes along x, y and z, or one radius for a sphere.
        paint: Its colour.
        rings: Its resolution, as in `sphere_points`.
    """
    return Part(sphere_points(rings) * radii, paint)


def limb(*ellipsoids: tuple[Point, Point | float], paint: Paint = None, rings: int = 12) -> Part:
    """Make the convex hull of some ellipsoids. Two equal spheres give a capsule.

    Args:
        *ellipsoids: Each as (centre, radii).
        paint: Its colour.
        rings: Each ellipsoid's resolution, as in `sphere_points`.
    """
    return Part(np.concatenate([sphere_points(rings) * radii + centre for centre, radii in ellipsoids]), paint)


def slab(extents: Point, rounding: float = 0.0, paint: Paint = None) -> Part:
    """Make a box about the origin, with sharp or rounded edges.

    Args:
        extents: Its full side lengths along x, y and z.
        rounding: The fillet radius of its edges.
        paint: Its colour.
    """
    corners = (CORNERS * 2 - 1) * (np.divide(extents, 2) - rounding)
    if not rounding:
        return Part(corners, paint)
    return Part((corners[:, None] + sphere_points(8) * rounding).reshape(-1, 3), paint)


def revolve(profile: Sequence[tuple[float, float]], paint: Paint = None, sides: int = 64) -> Part:
    """Make a solid of revolution about z.

    Args:
        profile: Points (radius, z) of a convex outline.
        paint: Its colour.
        sides: The number of segments round the axis.
    """
    angles = np.arange(sides) * 2 * np.pi / sides
    circles = [np.column_stack([r * np.cos(angles), r * np.sin(angles), np.full(sides, z)]) for r, z in profile]
    return Part(np.concatenate(circles), paint)


def rod(start: Point, end: Point, radius: float, paint: Paint = None, sides: int = 24) -> Part:
    """Make a cylinder between two points.

    Args:
        start: The centre of one end.
        end: The centre of the other.
        radius: Its radius.
        paint: Its colour.
        sides: The number of segments round the axis.
    """
    enclosing = capsule(start, end, radius)
    half_length = enclosing.size[1]
    upright = revolve([(radius, -half_length), (radius, half_length)], sides=sides)
    return Part(transform_points(enclosing.pose, upright.points), paint)


def decoration(part: Part) -> Part:
    """Make a visual-only copy of a part.

    Args:
        part: What cameras alone are to notice.
    """
    return replace(part, decoration=True)


def union(meshes: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Compute the Boolean union of meshes.

    Args:
        meshes: The vertices (n, 3) and faces (m, 3) of each. They must be watertight, and may overlap.

    Returns:
        The vertices and faces of their outer surface.
    """
    if len(meshes) == 1:
        return meshes[0]
    from manifold3d import Manifold, Mesh64, OpType

    solids = [Manifold(Mesh64(np.ascontiguousarray(vertices), faces.astype(np.uint64))) for vertices, faces in meshes]
    mesh = Manifold.batch_boolean(solids, OpType.Add).to_mesh64()
    return np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, dtype=np.int64)


def assemble(
    parts: Sequence[Part], colliders: Sequence[Collider] | None = None, max_edge: float = MAX_PAINTED_EDGE
) -> Shape:
    """Join parts into one shape, whose physical surface is the union of those that are not decoration.

    Args:
        parts: All in the shape's frame.
        colliders: The collision geometry. By default, the convex hull of each part that is not decoration.
        max_edge: The longest visual edge on parts whose paint varies from point to point.
    """
    physical = [part for part in parts if not part.decoration]
    if colliders is None:
        colliders = [Collider("hull", hull_corners(part.points)) for part in physical]
    solid = union([hull_mesh(part.points) for part in physical])
    return Shape([part.surface(max_edge) for part in parts], solid, colliders)


def _make_primitive(part: Part, collider: Collider) -> Shape:
    return Shape([part.surface(MAX_PAINTED_EDGE)], hull_mesh(part.points), [collider], exact_colliders=True)


def box(extents: Point, paint: Paint = None) -> Shape:
    """Make a box about the origin.

    Args:
        extents: Its full side lengths along x, y and z: in metres, for an `Object` of scale 1.
        paint: An sRGB colour from 0 to 1, a function from points (n, 3) to colours (n, 3), or None for the material's.
    """
    return _make_primitive(slab(extents, paint=paint), Collider("box", np.divide(extents, 2)))


def sphere(radius: float, paint: Paint = None) -> Shape:
    """Make a sphere about the origin.

    Args:
        radius: In metres, for an `Object` of scale 1.
        paint: Its colour, as in `box`.
    """
    return _make_primitive(ellipsoid(radius, paint, rings=48), Collider("sphere", np.array([radius])))


def cylinder(radius: float, height: float, paint: Paint = None) -> Shape:
    """Make a cylinder about the origin, with its axis along z.

    Args:
        radius: In metres, for an `Object` of scale 1.
        height: Its full length, in the same unit.
        paint: Its colour, as in `box`.
    """
    return assemble([revolve([(radius, -height / 2), (radius, height / 2)], paint, sides=48)])
