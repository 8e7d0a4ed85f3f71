"""Where skin lies on a link, and how it is divided into cells."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from polysense.assets.geometry.remeshing import cluster_points
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.transforms import transform_points


@dataclass(frozen=True, eq=False)
class Patch:
    """Sample points on one link, in its frame. A cell reads the mean over the points that belong to it."""

    link: str
    shape: tuple[int, ...]  # of its cells
    points: Array  # (n, 3)
    normals: Array  # (n, 3), outwards
    along: Array  # (n, 3): shear's first axis; the second is normal x along
    areas: Array  # (n,) m²
    cells: Array  # (n,) flat index into `shape`
    rows: tuple[int, ...] = ()  # for drawing cells that are not a grid
    cell_area: float | None = None  # if cells count in full even where they have no points

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def describe(self) -> dict[str, Any]:
        layout = np.column_stack([self.points, self.normals, self.along, self.areas, self.cells])
        digest = hashlib.sha256(layout.astype(np.float32).tobytes()).hexdigest()[:16]
        return {"link": self.link, "shape": list(self.shape), "layout": digest}

    @property
    def cell_areas(self) -> Array:
        """m² of each cell, so that `(pressure * cell_areas).sum()` is the force on the patch."""
        if self.cell_area:
            return np.full(self.shape, self.cell_area)
        return np.bincount(self.cells, self.areas, np.prod(self.shape)).reshape(self.shape)

    @cached_property
    def tiles(self) -> Array:
        """Points in compact groups, a row each, so that most of a skin can be passed over at once."""
        return cluster_points(self.points, 16 if len(self.points) < 2000 else 64)


def check_cells(cells: tuple[int, int]) -> None:
    if len(cells) != 2 or not all(isinstance(count, int | np.integer) and count > 0 for count in cells):
        raise InputError(f"cells must be whole numbers of rows and columns, not {cells!r}")
    limits.CELLS.check("a patch of skin", int(cells[0]) * int(cells[1]))


def flat_patch(link: str, size: tuple[float, float], cells: tuple[int, int], pose: Array | None = None) -> Patch:
    """A flat rectangle about the origin of `pose`, facing its +z, with rows along x and columns along y."""
    check_cells(cells)
    frame = np.eye(4) if pose is None else pose
    spots = ((np.indices(cells).reshape(2, -1).T + 0.5) / cells - 0.5) * size
    count = len(spots)
    points = transform_points(frame, np.column_stack([spots, np.zeros(count)]))
    normals, along = np.tile(frame[:3, 2], (count, 1)), np.tile(frame[:3, 0], (count, 1))
    return Patch(link, cells, points, normals, along, np.full(count, np.prod(size) / count), np.arange(count))


def fingertip_patch(link: str, pose: Array, radius: float, length: float, rows: tuple[int, ...]) -> Patch:
    """Skin on a rounded fingertip: along `length` of its pad, then round its end.

    `pose` is the centre of the rounded end, with x along the finger and the pad facing -z. `rows` gives the
    cells in each row, from the knuckle to the nail.
    """
    half_width, wrap, across, per_row = np.radians(70), np.radians(115), 12, 5
    total, steps = length + radius * wrap, per_row * len(rows)
    step, side = np.indices((steps, across)).reshape(2, -1)
    travelled = (step + 0.5) / steps * total - length
    bend, roll = np.maximum(travelled, 0) / radius, ((side + 0.5) / across * 2 - 1) * half_width
    normals = np.column_stack([np.cos(roll) * np.sin(bend), np.sin(roll), -np.cos(roll) * np.cos(bend)])
    along = np.column_stack([np.cos(bend), np.zeros_like(bend), np.sin(bend)])
    points = radius * normals + np.outer(np.minimum(travelled, 0), [1, 0, 0])
    areas = total / steps * radius * 2 * half_width / across * np.where(travelled > 0, np.cos(roll), 1)
    row = step // per_row
    cells = np.cumsum([0, *rows])[row] + side * np.array(rows)[row] // across
    turn = pose[:3, :3].T
    return Patch(link, (sum(rows),), transform_points(pose, points), normals @ turn, along @ turn, areas, cells, rows)
