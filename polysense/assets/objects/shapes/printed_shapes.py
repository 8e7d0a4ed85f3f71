"""The printed shapes of Miralles et al. (2022): a rounded cube whose sides bulge or cave in.

With r(t; n) = (|cos t|^n + |sin t|^10)^(-1/10), a point of the surface is

    r(φ; lat) (r(θ; lon) cos θ cos φ,  r(θ; lon) sin θ cos φ,  sin φ)

`lonNN` has lon = NN and lat = 10, and `latNN` the reverse. Below 10 the sides bulge, and above it they cave in.
The paper gives neither the size nor the mass.
"""

import re
from dataclasses import replace
from functools import cache
from itertools import pairwise, product

import numpy as np

from polysense.assets.geometry import sides
from polysense.assets.geometry.colliders import cached_hulls, hull_corners
from polysense.assets.materials import MATERIALS
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape, Surface
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive, check_range

PAPER_SHAPES = ("lat00", "lat05", "lat15", "lon05", "lon15", "lon20")
NAME = re.compile(r"(lat|lon)(\d\d?)|cub10", re.IGNORECASE)
CUBE_EXPONENT = 10.0  # gives flat sides; from the paper
MAX_EXPONENT = 25.0
SIZE = 0.07  # m between the middles of opposite sides; assumed
DENSITY = 350.0  # kg/m³ of a hollow print with its electronics; assumed
PLA = replace(MATERIALS["plastic"], name="PLA", youngs=2.7e9, density=DENSITY, friction=0.46, gloss=0.15)
# sRGB of each side, in the order of `sides.SIDES`.
COLOURS = (
    (0.9, 0.15, 0.12),
    (0.15, 0.7, 0.2),
    (0.1, 0.75, 0.85),
    (0.85, 0.2, 0.8),
    (0.15, 0.25, 0.9),
    (0.95, 0.85, 0.1),
)
CONCAVITY_TOLERANCE = 0.007  # of half the size: how far a collider may bridge a hollow
VISUAL_RESOLUTION = 20  # quads along a side
PHYSICAL_RESOLUTION = 64  # quads along a side


def printed_shape(
    name: str | None = None, *, lon: float = CUBE_EXPONENT, lat: float = CUBE_EXPONENT, size: float = SIZE
) -> Object:
    """Make a printed shape, by name or by its exponents.

    Args:
        name: `latNN`, `lonNN` or `cub10`.
        lon: Without a name: the exponent in longitude, from 0 to 25.
        lat: Without a name: the exponent in latitude, from 0 to 25.
        size: The distance between the middles of opposite sides, in metres.
    """
    if name is not None:
        if not (match := NAME.fullmatch(str(name).strip())) or (lon, lat) != (CUBE_EXPONENT, CUBE_EXPONENT):
            raise InputError(f"name a shape as latNN, lonNN or cub10, or give lon= and lat= alone, not {name!r}")
        lon, lat = (int(match[2]) if str(match[1]).lower() == key else CUBE_EXPONENT for key in ("lon", "lat"))
    check_positive("a shape's size", size)
    for exponent in (lon, lat):
        check_range("a shape's exponent", exponent, 0, MAX_EXPONENT)
    label = "".join(f"{key}{value:02g}" for key, value in (("lon", lon), ("lat", lat)) if value != CUBE_EXPONENT)
    return Object(label or "cub10", _build_shape(float(lon), float(lat)), PLA, size / 2)


def superellipse_radius(angle: Array, exponent: float) -> Array:
    """Evaluate r(t; n) of the module's formula.

    Args:
        angle: t in rad, of any shape.
        exponent: n.
    """
    return (np.abs(np.cos(angle)) ** exponent + np.abs(np.sin(angle)) ** CUBE_EXPONENT) ** (-1 / CUBE_EXPONENT)


def project_to_surface(directions: Array, lon: float, lat: float) -> Array:
    """Find where rays from the centre meet the surface of a shape whose size is 2.

    Args:
        directions: (..., 3), of any length.
        lon: The exponent in longitude.
        lat: The exponent in latitude.

    Returns:
        (..., 3) points.
    """
    x, y, z = np.moveaxis(directions, -1, 0)
    radial = np.hypot(x, y) / superellipse_radius(np.arctan2(y, x), lon)
    return directions * (superellipse_radius(np.arctan2(z, radial), lat) / np.hypot(radial, z))[..., None]


def _outline(exponent: float) -> Array:
    """A quarter of the curve r(t; exponent), as (radial, along)."""
    angles = np.linspace(0, np.pi / 2, 400)
    return superellipse_radius(angles, exponent)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def _find_cuts(outline: Array) -> list[float]:
    """Where to cut the curve so that no piece's hull bridges a hollow by more than the tolerance."""
    from scipy.spatial import ConvexHull

    radial, along = outline.T
    kept = np.sort(ConvexHull(np.vstack([outline, [[-1, along[0]], [-1, along[-1]]]])).vertices)[:-2]
    gaps = np.interp(along, along[kept], radial[kept]) - radial
    worst = int(gaps.argmax())
    if gaps[worst] < CONCAVITY_TOLERANCE:
        return []
    return [*_find_cuts(outline[: worst + 1]), along[worst], *_find_cuts(outline[worst:])]


def _slice_into_hulls(shape: Shape, lon: float, lat: float) -> list[Array]:
    """Decompose the shape into slices that are each convex to within the tolerance."""
    from manifold3d import Manifold, Mesh64

    whole = Manifold(Mesh64(shape.vertices, shape.faces.astype(np.uint64)))
    edges = []
    for exponent in (lon, lat):
        half = _outline(exponent)[:-100]  # the rest is flat, and no hollow lies there
        edges.append([-9.0, *_find_cuts(np.vstack([half[:0:-1] * (1, -1), half])), 9.0])
    hulls = []
    for (left, right), (low, high) in product(*map(pairwise, edges)):
        piece = whole ^ Manifold.cube((18, right - left, high - low)).translate((-9, left, low))
        if not piece.is_empty():
            max_vertices = int(np.clip(450 * piece.surface_area() / whole.surface_area(), 60, 450))
            hulls.append(hull_corners(np.array(piece.to_mesh64().vert_properties), max_vertices))
    return hulls


def _find_corner(exponent: float) -> Array:
    outline = _outline(exponent)
    return outline[outline.sum(1).argmax()]


@cache
def _build_shape(lon: float, lat: float) -> Shape:
    # Stretch the cube map so that its corners point at the shape's own.
    x, y = _find_corner(lon)
    radial, z = _find_corner(lat)

    def surfaces(resolution: int) -> list[Surface]:
        even = np.linspace(-1, 1, resolution + 1)
        steps = 0.4 * even + 0.6 * np.sin(even * np.pi / 2)  # closer together at the rounded edges
        grids = project_to_surface(sides.cube_points(steps) * (x * radial, y * radial, z), lon, lat).reshape(6, -1, 3)
        faces = sides.grid_faces(resolution + 1)
        return [
            Surface(grid, faces, np.tile(colour, (len(grid), 1))) for grid, colour in zip(grids, COLOURS, strict=True)
        ]

    solid = Shape(surfaces(PHYSICAL_RESOLUTION))
    hulls = cached_hulls(f"slices-1-{solid.key}", lambda: _slice_into_hulls(solid, lon, lat))
    return Shape(surfaces(VISUAL_RESOLUTION), (solid.vertices, solid.faces), hulls)
