"""A shape: a mesh, and all that is derived from it on demand."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from polysense.assets.geometry import inertia, remeshing
from polysense.assets.geometry.colliders import Collider, decompose
from polysense.assets.geometry.modes import Modes, outer_wall, shell_modes, solid_modes
from polysense.assets.geometry.sdf import SignedDistanceField, sample_distances
from polysense.assets.io.cache import cached
from polysense.core.arrays import Array

PATCHES = 48
FINEST = 60_000  # triangles: more would not show in a distance field, a mode or a hull
SHEET_THICKNESS = 0.01  # share of its size given to a mesh that encloses nothing


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles as they are drawn. With neither colours nor a texture they take the material's colour."""

    vertices: Array
    faces: Array
    colours: Array | None = None  # (vertices, 3), sRGB from 0 to 1
    uv: Array | None = None  # (vertices, 2), with v pointing up the picture
    texture: Array | None = None  # (height, width, 3) uint8


def join_surfaces(surfaces: Sequence[Surface]) -> tuple[Array, Array]:
    """The vertices and faces of several surfaces as one mesh."""
    starts = np.cumsum([0] + [len(surface.vertices) for surface in surfaces])
    faces = [surface.faces + start for surface, start in zip(surfaces, starts, strict=False)]
    return np.concatenate([surface.vertices for surface in surfaces]), np.concatenate(faces)


class Shape:
    """Geometry that many objects share, each at its own scale. It never changes.

    `look` is what cameras draw. `solid` is the true surface for touch, sound and smell, and defaults to the
    look. `colliders` default to a convex decomposition of the solid.
    """

    def __init__(
        self,
        look: Sequence[Surface],
        solid: tuple[Array, Array] | None = None,
        colliders: Sequence[Collider] | None = None,
    ) -> None:
        self.look = tuple(look)
        vertices, faces = remeshing.weld(*(solid or join_surfaces(look)))
        self.vertices = np.ascontiguousarray(vertices, dtype=np.float64)
        self.faces = np.ascontiguousarray(faces, dtype=np.int64)
        self.bounds = np.array([self.vertices.min(0), self.vertices.max(0)])
        self.extents = self.bounds[1] - self.bounds[0]
        self.key = _digest(self.vertices.astype(np.float32), self.faces)
        self._given_colliders = colliders
        self._modes: dict[str, Modes] = {}
        self._walls: dict[float, inertia.Inertial] = {}

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """What is large stays behind: the other process reads it from the cache."""
        return {**{name: value for name, value in vars(self).items() if name != "sdf"}, "_modes": {}}

    def __repr__(self) -> str:
        return f"Shape({len(self.faces)} faces, {self.key[:8]})"

    def describe(self) -> str:
        """A name for the content: geometry, colours and textures."""
        drawn = (array for s in self.look for array in (s.vertices, s.faces, s.colours, s.uv, s.texture))
        return _digest(self.vertices, self.faces, *(array for array in drawn if array is not None))

    @cached_property
    def _coarse(self) -> tuple[Array, Array]:
        return remeshing.simplify(self.vertices, self.faces, FINEST)

    @cached_property
    def colliders(self) -> tuple[Collider, ...]:
        if self._given_colliders is not None:
            return tuple(self._given_colliders)
        hulls = cached(
            f"hulls-2-{self.key}", lambda: {f"{i:03}": hull for i, hull in enumerate(decompose(*self._coarse))}
        )
        return tuple(Collider("hull", hulls[name]) for name in sorted(hulls))

    @cached_property
    def sdf(self) -> SignedDistanceField:
        arrays = cached(f"distance-2-{self.key}", lambda: sample_distances(*self._coarse))
        return SignedDistanceField(arrays["values"], arrays["origin"], float(arrays["step"]))

    @cached_property
    def sheet(self) -> inertia.Inertial:
        """The surface's area and spread."""
        return inertia.sheet(self.vertices, self.faces)

    @cached_property
    def solid(self) -> inertia.Inertial | None:
        """The enclosed volume and its spread, or None for a bare sheet."""
        least = 1e-4 * self.sheet.amount * self.extents.max()
        if remeshing.is_closed(self.faces) and abs(np.linalg.det(self.vertices[self.faces]).sum()) > least:
            return inertia.enclosed(self.vertices, self.faces)
        values, origin, step = self.sdf
        filled = origin + step * np.argwhere(values < -1e-3 * step)
        return inertia.cubes(filled, step) if len(filled) * step**3 > least else None

    def wall(self, thickness: float) -> inertia.Inertial:
        """The area and spread of a shell with walls this thick."""
        thickness = _rounded(thickness)
        if thickness not in self._walls:
            self._walls[thickness] = inertia.sheet(*outer_wall(*self._coarse, thickness))
        return self._walls[thickness]

    def modes(self, poisson: float, wall: float | None = None) -> Modes:
        """Free vibrations at unit modulus and density: of the solid, or of a shell with that `wall`."""
        poisson, wall = min(round(poisson, 2), 0.49), wall and _rounded(wall)
        name = f"modes-2-{self.key}-{poisson}-{wall}"

        def derive() -> dict[str, Array]:
            if wall:
                return shell_modes(*self._coarse, poisson, wall)._asdict()
            assert self.solid is not None
            return solid_modes(*self._coarse, poisson, self.solid.amount)._asdict()

        if name not in self._modes:
            self._modes[name] = Modes(**cached(name, derive))
        return self._modes[name]

    @cached_property
    def patches(self) -> Array:
        """Points on the surface, (PATCHES, 3), that each stand for an equal area."""
        rng = np.random.default_rng(0)
        areas = np.linalg.norm(remeshing.area_vectors(self.vertices, self.faces), axis=1)
        chosen = np.searchsorted(np.cumsum(areas), (np.arange(PATCHES * 64) + 0.5) / (PATCHES * 64) * areas.sum())
        points = np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), len(chosen)), self.vertices[self.faces[chosen]])
        groups = remeshing.cluster_points(points, 64)
        spread = np.linalg.norm(points[groups] - points[groups].mean(1, keepdims=True), axis=2)
        return points[groups[np.arange(PATCHES), spread.argmin(1)]]


def _rounded(thickness: float) -> float:
    """Three digits, so that instances whose wall scales with their size share one entry."""
    return float(f"{thickness:.3g}")


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
