"""A skin of force cells."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from polysense.assets.materials import MATERIALS, Material
from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive, pick
from polysense.core.streams import StreamSpec
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.sensors.surfaces import pack_sdfs
from polysense.sim.sensors.tactile.elastic import TILE, compute_taxel_pressure
from polysense.sim.sensors.tactile.patches import Patch

OUTPUTS = ("pressure", "shear", "slip")
FASTEST_SLIP = 5.0  # m/s


@dataclass(frozen=True)
class Skin(Sensor):
    """Patches of elastic skin with equal numbers of cells. `output` chooses the stream:

    - `pressure`, (patches, *cells), kPa;
    - `shear`, (patches, *cells, 2), kPa along and across the patch, as the object drags it;
    - `slip`, (patches,), the speed in m/s at which what it holds slides over it.
    """

    patches: tuple[Patch, ...]
    output: Literal["pressure", "shear", "slip"] = "pressure"
    thickness: float = 0.002
    material: Material = MATERIALS["silicone"]
    full_scale: float = 400.0  # kPa
    sheets: int | None = None  # if fewer than the patches: runs of patches share one grid, each with its own cells

    def __post_init__(self) -> None:
        object.__setattr__(self, "output", pick("skin output", self.output, OUTPUTS))
        object.__setattr__(self, "patches", tuple(self.patches))
        check_positive("a skin's thickness", self.thickness)
        check_positive("a skin's full_scale", self.full_scale)
        if len({patch.shape for patch in self.patches}) != 1:
            raise InputError("a skin needs at least one patch, and the same cells on each")

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        links = tuple(robot.links[robot.index(patch.link)].name for patch in self.patches)
        links = links[:: len(links) // self._shape[0]]
        shape, top = self._shape, self.full_scale
        if self.output == "pressure":
            return StreamSpec(name, shape, "float32", "kPa", rate, 0, top, "pressure", links, self.patches[0].rows)
        if self.output == "shear":
            return StreamSpec(name, shape, "float32", "kPa", rate, -top, top, channels=links)
        return StreamSpec(name, shape, "float32", "m/s", rate, 0, FASTEST_SLIP, channels=links)

    @property
    def _shape(self) -> tuple[int, ...]:
        cells = self.patches[0].shape
        return self.sheets or len(self.patches), *{"pressure": cells, "shear": (*cells, 2), "slip": ()}[self.output]

    def attach(self, world: World, rng: np.random.Generator, gain: float = 1.0, offset: float = 0.0) -> Probe:
        """Its signal is `gain` x (kPa + `offset`)."""
        scene, shape, output = world.scene, self._shape, OUTPUTS.index(self.output)
        tiles, points, cells, starts = _packed(self.patches)
        links = [scene.robot.index(patch.link) for patch in self.patches]
        patches = np.column_stack([links, starts[:-1], starts[1:], np.arange(len(links)) * shape[0] // len(links)])
        youngs, poisson = self.material.youngs, self.material.poisson
        confined = youngs * (1 - poisson) / ((1 + poisson) * (1 - 2 * poisson))
        layer = float(self.thickness), self.material.contact_modulus, confined
        grids = pack_sdfs(world.layout, range(len(scene.robot.links), len(scene.solids)))
        fixed = output, float(gain), patches, tiles, points, cells, layer, *grids
        rows = shape[0], math.prod(shape[1:])

        def probe() -> Array:
            out = np.empty(rows, np.float32)
            out.fill(gain * offset)
            compute_taxel_pressure(
                *fixed, world.contacts, world.substep_poses, world.forces, world.relaxation, world.materials, out
            )
            return out.reshape(shape)

        return probe


@lru_cache(maxsize=16)
def _packed(patches: tuple[Patch, ...]) -> tuple[Array, Array, Array, Array]:
    """All the patches' tiles, their points and cells in tile order, and where each patch's tiles start."""
    all_tiles, all_points, cells, count = [], [], [], 0
    for patch in patches:
        real = patch.tiles >= 0
        members = np.where(real, patch.tiles, patch.tiles[:, :1])
        order, areas, spots = members.ravel(), patch.areas[members] * real, patch.points[members]
        cells.append(patch.cells[order])
        weights, along = areas.ravel() / patch.cell_areas.ravel()[cells[-1]], patch.along[order]
        columns = patch.points[order], areas.ravel(), weights, along, np.cross(patch.normals[order], along)
        all_points.append(np.column_stack(columns).T.astype(np.float32, "C"))
        offsets = np.linalg.norm(spots - spots.mean(1, keepdims=True), axis=2)
        middle = members[np.arange(len(members)), offsets.argmin(1)]
        tiles = np.zeros(len(members), TILE)
        tiles["at"], tiles["normal"], tiles["area"] = patch.points[middle], patch.normals[middle], areas.sum(1)
        tiles["radius"] = np.linalg.norm(spots - tiles["at"][:, None], axis=2).max(1) + np.sqrt(patch.areas[middle]) / 2
        tiles["points"] = count + members.shape[1] * (np.arange(len(members))[:, None] + [0, 1])
        all_tiles.append(tiles)
        count += len(order)
    starts = np.cumsum([0, *map(len, all_tiles)])
    return np.concatenate(all_tiles), np.hstack(all_points), np.concatenate(cells).astype(np.uint32), starts
