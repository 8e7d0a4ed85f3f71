"""Laying skin on a link's real surface, by casting rays at it."""

from collections.abc import Callable

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError, check_positive
from polysense.sim.sensors.tactile.patches import Patch, check_cells

FINEST = 0.001  # m between sample points, where cells are larger than that
MOST_POINTS = 40_000  # beyond one a cell
STEEPEST = 0.15  # the cosine of the slope past which skin is not laid


def lay_skin(
    robot: Robot,
    link: str,
    facing: Vector,
    cells: tuple[int, int],
    size: tuple[float, float] | None = None,
    centre: Vector | None = None,
    along: Vector | None = None,
) -> Patch:
    """A grid of cells draped on the side of a link that looks towards `facing`, flat or curved.

    Seen from that side it is a rectangle of `size` about `centre`, by default the whole link. Rows follow each
    other `along` a direction, by default the link's longest. All are in the link's frame. A cell that misses
    the link reads zero.
    """
    points = _outline(robot, link)
    out = _unit("facing", facing)
    first, second = _across(out, along, points)
    spots = points @ np.column_stack([first, second])
    middle = (spots.min(0) + spots.max(0)) / 2 if centre is None else np.array([first, second]) @ centre
    sides = np.ptp(spots, axis=0) if size is None else np.array(size, dtype=float)

    def rays(u: Array, v: Array) -> tuple[Array, Array, Array]:
        through = np.outer(middle[0] + u * sides[0], first) + np.outer(middle[1] + v * sides[1], second)
        return through, np.tile(out, (len(u), 1)), np.tile(first, (len(u), 1))

    return _cast(robot, link, cells, sides, rays, lambda heights: np.full(len(heights), sides.prod()))


def wrap_skin(
    robot: Robot,
    link: str,
    axis: Vector,
    cells: tuple[int, int],
    length: float | None = None,
    centre: Vector | None = None,
    facing: Vector | None = None,
    angle: float = 2 * np.pi,
) -> Patch:
    """A sleeve of cells round a link: rows along `axis` for `length`, and columns anticlockwise round it.

    It spans `angle`, with its middle towards `facing`. By default it covers the whole link.
    """
    points = _outline(robot, link)
    first = _unit("axis", axis)
    front, side = _across(first, facing, points)
    middle = (points.min(0) + points.max(0)) / 2 if centre is None else np.array(centre)
    length = float(np.ptp(points @ first)) if length is None else length
    girth = angle * np.abs((points - middle) @ front).max()

    def rays(u: Array, v: Array) -> tuple[Array, Array, Array]:
        outwards = np.outer(np.cos(v * angle), front) + np.outer(np.sin(v * angle), side)
        return middle + np.outer(u * length, first), outwards, np.tile(first, (len(u), 1))

    return _cast(robot, link, cells, np.array([length, girth]), rays, lambda radii: length * angle * radii)


def _outline(robot: Robot, link: str) -> Array:
    solid = robot.links[robot.index(link)].solid
    if solid is None or not solid.shape.colliders:
        raise InputError(f"link {link} has no collision geometry, so nothing could touch a skin on it")
    return solid.shape.vertices * solid.scale


def _unit(name: str, vector: Vector | Array) -> Array:
    check_positive(f"the length of a skin's {name}", float(np.linalg.norm(vector)))
    return np.divide(vector, np.linalg.norm(vector))


def _across(normal: Array, hint: Vector | None, points: Array) -> tuple[Array, Array]:
    """Two directions square to `normal`: the first nearest `hint`, or the link's longest axis."""
    flattened = np.eye(3) - np.outer(normal, normal)
    spans = np.ptp(points @ flattened, axis=0)
    first = _unit("second direction", flattened[spans.argmax()] if hint is None else flattened @ hint)
    return first, np.cross(normal, first)


def _cast(
    robot: Robot,
    link: str,
    cells: tuple[int, int],
    sides: Array,
    rays: Callable[[Array, Array], tuple[Array, Array, Array]],
    swept: Callable[[Array], Array],
) -> Patch:
    """`rays` maps the unit square about zero to a line's foot, its way out, and the direction of rows.
    `swept` is the area that the whole square would have, square to the rays, at each height above the foot."""
    import point_cloud_utils as pcu

    check_cells(cells)
    check_positive("each side of a skin", float(sides.min()))
    solid, vertices = robot.links[robot.index(link)].solid, _outline(robot, link)
    assert solid is not None
    pitch = max(FINEST, np.sqrt(sides.prod() / MOST_POINTS))
    each = np.maximum(np.round(sides / cells / pitch), 1).astype(int)
    grid = np.indices(each * cells).reshape(2, -1).T
    feet, outwards, along = rays(*((grid + 0.5) / (each * cells) - 0.5).T)
    far = 2 * (np.linalg.norm(vertices, axis=1).max() + np.linalg.norm(feet, axis=1).max())
    faces, weights, _ = pcu.ray_mesh_intersection(vertices, solid.shape.faces, feet + far * outwards, -outwards)
    corners = vertices[solid.shape.faces[faces]]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    points, slopes = np.einsum("nc,nci->ni", weights, corners), np.einsum("ni,ni->n", normals, outwards)
    areas = swept(np.einsum("ni,ni->n", points - feet, outwards)) / len(grid) / np.maximum(slopes, STEEPEST)
    hit = (faces >= 0) & (slopes > STEEPEST) & (areas > 0)
    if not hit.any():
        raise InputError(f"this skin misses link {link}; its centre and size are in metres, in the link's frame")
    along = (along - normals * np.einsum("ni,ni->n", along, normals)[:, None])[hit]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    numbers = (grid // each) @ [cells[1], 1]
    return Patch(link, tuple(cells), points[hit], normals[hit], along, areas[hit], numbers[hit])
