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
from polysense.assets.geometry.colliders import Collider, hull_corners
from polysense.assets.io.cache import cached
from polysense.assets.materials import MATERIALS
from polysense.assets.rigid_object import Object
from polysense.assets.shape import Shape, Surface
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive, check_range

PAPER_SHAPES = ("lat00", "lat05", "lat15", "lon05", "lon15", "lon20")
NAME = re.compile(r"(lat|lon)(\d\d?)|cub10", re.IGNORECASE)
CUBE, HIGHEST = 10.0, 25.0  # exponents
SIZE = 0.07  # m between the middles of opposite sides
DENSITY = 350.0  # kg/m³ of a hollow print with its electronics
PLA = replace(MATERIALS["plastic"], name="PLA", youngs=2.7e9, density=DENSITY, friction=0.46, gloss=0.15)
COLOURS = (
    (0.9, 0.15, 0.12),
    (0.15, 0.7, 0.2),
    (0.1, 0.75, 0.85),
    (0.85, 0.2, 0.8),
    (0.15, 0.25, 0.9),
    (0.95, 0.85, 0.1),
)
TOLERANCE = 0.007  # of half the size: how far a collider may bridge a hollow
DRAWN, FELT = 20, 64  # cells along a side


def printed_shape(name: str | None = None, *, lon: float = CUBE, lat: float = CUBE, size: float = SIZE) -> Object:
    """A member of the family, by a name such as `lat05` or by its exponents. `size` is in metres."""
    if name is not None:
        if not (found := NAME.fullmatch(str(name).strip())) or (lon, lat) != (CUBE, CUBE):
            raise InputError(f"name a shape as latNN, lonNN or cub10, or give lon= and lat= alone, not {name!r}")
        lon, lat = (int(found[2]) if str(found[1]).lower() == key else CUBE for key in ("lon", "lat"))
    check_positive("a shape's size", size)
    for exponent in (lon, lat):
        check_range("a shape's exponent", exponent, 0, HIGHEST)
    label = "".join(f"{key}{value:02g}" for key, value in (("lon", lon), ("lat", lat)) if value != CUBE)
    return Object(label or "cub10", _shape(float(lon), float(lat)), PLA, size / 2)


def radius(angle: Array, exponent: float) -> Array:
    return (np.abs(np.cos(angle)) ** exponent + np.abs(np.sin(angle)) ** CUBE) ** (-1 / CUBE)


def on_surface(directions: Array, lon: float, lat: float) -> Array:
    """Where rays from the centre meet the surface, for a shape whose size is 2."""
    x, y, z = np.moveaxis(directions, -1, 0)
    out = np.hypot(x, y) / radius(np.arctan2(y, x), lon)
    return directions * (radius(np.arctan2(z, out), lat) / np.hypot(out, z))[..., None]


def _outline(exponent: float) -> Array:
    """A quarter of the curve r(t; exponent), as (out, along)."""
    angles = np.linspace(0, np.pi / 2, 400)
    return radius(angles, exponent)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def _cuts(outline: Array) -> list[float]:
    """Where to cut the curve so that no piece's hull bridges a hollow by more than the tolerance."""
    from scipy.spatial import ConvexHull

    out, along = outline.T
    kept = np.sort(ConvexHull(np.vstack([outline, [[-1, along[0]], [-1, along[-1]]]])).vertices)[:-2]
    gaps = np.interp(along, along[kept], out[kept]) - out
    if gaps[worst := int(gaps.argmax())] < TOLERANCE:
        return []
    return [*_cuts(outline[: worst + 1]), along[worst], *_cuts(outline[worst:])]


def _hulls(shape: Shape, lon: float, lat: float) -> dict[str, Array]:
    """Slices that are each as good as convex."""
    from manifold3d import Manifold, Mesh64

    whole, edges = Manifold(Mesh64(shape.vertices, shape.faces.astype(np.uint64))), []
    for exponent in (lon, lat):
        half = _outline(exponent)[:-100]  # the rest is flat, and no hollow lies there
        edges.append([-9.0, *_cuts(np.vstack([half[:0:-1] * (1, -1), half])), 9.0])
    hulls = []
    for (left, right), (low, high) in product(*map(pairwise, edges)):
        piece = whole ^ Manifold.cube((18, right - left, high - low)).translate((-9, left, low))
        if not piece.is_empty():
            corners = int(np.clip(450 * piece.surface_area() / whole.surface_area(), 60, 450))
            hulls.append(hull_corners(np.array(piece.to_mesh64().vert_properties), corners))
    return {f"{i:03}": hull for i, hull in enumerate(hulls)}


@cache
def _shape(lon: float, lat: float) -> Shape:
    (x, y), (out, z) = (curve[curve.sum(1).argmax()] for curve in map(_outline, (lon, lat)))

    def surfaces(cells: int) -> list[Surface]:
        even = np.linspace(-1, 1, cells + 1)
        steps = 0.4 * even + 0.6 * np.sin(even * np.pi / 2)  # closer together at the rounded edges
        grids = on_surface(sides.cube_points(steps) * (x * out, y * out, z), lon, lat).reshape(6, -1, 3)
        faces = sides.grid_faces(cells + 1)
        return [Surface(g, faces, np.tile(colour, (len(g), 1))) for g, colour in zip(grids, COLOURS, strict=True)]

    solid = Shape(surfaces(FELT))
    hulls = cached(f"slices-1-{solid.key}", lambda: _hulls(solid, lon, lat))
    return Shape(surfaces(DRAWN), (solid.vertices, solid.faces), [Collider("hull", hulls[n]) for n in sorted(hulls)])
