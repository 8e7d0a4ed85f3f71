"""Skin that is read as grey pictures, one for each finger.

    grey = (pressure + dark) / full scale x 65,535

This is the capsule paper's Eq. 7, but for a top that fits in 16 bits. The dark level keeps noise from being clipped.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polysense.assets.materials import MATERIALS, Material
from polysense.assets.robot import Robot
from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError, check_range
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import StreamSpec
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.sensors.tactile.patches import Patch, flat_patch
from polysense.sim.sensors.tactile.skin import Skin

TOP = 65_535
COARSEST = 0.001  # m between the points that a pixel is the mean of


class Strip(NamedTuple):
    """One finger: a flat pad of `size` on each of its links, at `frame` as for `flat_patch`."""

    links: tuple[str, ...]
    size: tuple[float, float]
    frame: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class SkinImages(Sensor):
    """(fingers, resolution, resolution) uint16. Rows run from the knuckle to the tip, through each pad in turn, and
    read nothing within `bare` metres of a joint. The transducer is in grey levels. `jitter` is the SD, in metres, by
    which a picture shakes."""

    strips: tuple[Strip, ...]
    resolution: int = 180
    bare: float = 0.002
    jitter: float = 5e-5
    thickness: float = 0.002
    material: Material = MATERIALS["silicone"]
    full_scale: float = 400.0  # kPa
    dark: float = 4.0  # kPa

    def __post_init__(self) -> None:
        if len({(len(strip.links), strip.size) for strip in self.strips}) != 1:
            raise InputError("skin images need at least one strip, and the same pads on each")
        pads = len(self.strips[0].links)
        if not isinstance(self.resolution, int | np.integer) or not 4 * pads <= self.resolution <= 1024:
            raise InputError(
                f"a skin's resolution must be a whole number from {4 * pads} to 1024, not {self.resolution!r}"
            )
        check_range("the bare length at a joint", self.bare, 0, self.strips[0].size[0] / 4)
        check_range("a skin's jitter", self.jitter, 0, 0.002)
        check_range("a skin's dark level", self.dark, 0, self.full_scale / 2)

    @property
    def _pitch(self) -> tuple[float, float]:
        links, (length, width), _ = self.strips[0]
        return len(links) * length / self.resolution, width / self.resolution

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        names = tuple(robot.links[robot.index(strip.links[-1])].name for strip in self.strips)
        step, shape = self.full_scale / TOP, (len(names), self.resolution, self.resolution)
        levels = {"scale": step, "zero": self.dark / step, "pitch": self._pitch}
        return StreamSpec(name, shape, "uint16", "grey", rate, 0, TOP, "pressure", names, **levels)  # type: ignore[arg-type]

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        patches = tuple(each for strip in self.strips for each in _patches(strip, self.resolution, self.bare))
        skin = Skin(patches, "pressure", self.thickness, self.material, sheets=len(self.strips))
        return skin.attach(world, rng, TOP / self.full_scale, self.dark)

    def instrument(self, flaws: Transducer, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]:
        read, spread = Instrument(flaws, spec, rng), self.jitter / np.array(self._pitch)
        if flaws == Transducer() or not self.jitter:
            return read

        def shaken(ideal: Array) -> Array:
            images = read(ideal)
            _shift(images, np.rint(spread * rng.standard_normal((len(ideal), 2))).astype(int))
            return images

        return shaken


@kernel
def _shift(images: Array, shifts: Array) -> None:
    """Move each picture down and across. The edge that is uncovered keeps what it had."""
    _, height, width = images.shape
    for i, (down, across) in enumerate(shifts):
        if down or across:
            before = images[i].copy()
            for y in range(max(down, 0), height + min(down, 0)):
                old, new = before[y - down, max(-across, 0) :], images[i, y, max(across, 0) :]
                for x in range(width - abs(across)):
                    new[x] = old[x]


@lru_cache(maxsize=64)
def _patches(strip: Strip, resolution: int, bare: float) -> list[Patch]:
    (length, width), pads, found = strip.size, len(strip.links), []
    pitch = np.array([pads * length, width]) / resolution
    each = np.ceil(pitch / COARSEST).astype(int)
    for i, (link, (first, last)) in enumerate(
        zip(strip.links, pairwise(np.linspace(0, resolution, pads + 1).round().astype(int)), strict=True)
    ):
        counts = (int(last - first) * each[0], resolution * each[1])
        fine = flat_patch(link, strip.size, counts, np.array(strip.frame))
        row, column = np.divmod(fine.cells, counts[1])
        along = (row + 0.5) / counts[0] * length
        kept = (along > bare) & (along < length - bare * (i < pads - 1))
        cells = (first + row // each[0]) * resolution + column // each[1]
        arrays = {name: getattr(fine, name)[kept] for name in ("points", "normals", "along", "areas")}
        # A pixel reads its mean over the whole of its area, so that force is always pressure x pitch x pitch.
        found.append(replace(fine, shape=(resolution,) * 2, cells=cells[kept], cell_area=float(pitch.prod()), **arrays))
    return found
