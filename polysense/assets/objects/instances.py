"""How a family's instances vary.

An instance picks one of a few base meshes and draws its size, stiffness, friction, roughness, density, tint
and the strength of each gas that it gives off.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from polysense.assets.gases import Odour
from polysense.assets.materials import MATERIALS, Material
from polysense.assets.rigid_object import Family, Object
from polysense.assets.shape import Shape
from polysense.core import seeding

BASE_MESHES = 3
SPREADS = {"youngs": 0.25, "density": 0.08, "friction": 0.12, "roughness": 0.25}  # SD of the log; assumed


@dataclass(frozen=True, eq=False)
class Kind:
    """Kinds that are `like` one another make the same draws, so that their instances match one for one."""

    build: Callable[[np.random.Generator], Shape]
    material: Material
    wall: float | None = None
    size_spread: float = 0.12  # sizes lie within this share of the base mesh's
    odour: Odour | None = None
    odour_spread: float = 0.0
    like: str | None = None


def like(base: str, name: str, **changes: Any) -> Material:
    return replace(MATERIALS[base], name=name, **changes)


@cache
def _base_mesh(build: Callable[[np.random.Generator], Shape], name: str, variant: int) -> Shape:
    return build(seeding.generator("mesh", name, variant))


def _instance(name: str, kind: Kind, instance: int) -> Object:
    rng = seeding.generator("instance", kind.like or name, instance)
    scale = rng.uniform(1 - kind.size_spread, 1 + kind.size_spread)
    drawn = {key: getattr(kind.material, key) * rng.lognormal(0, spread) for key, spread in SPREADS.items()}
    red, green, blue = (rng.uniform(0.88, 1.0) * rng.uniform(0.94, 1.04, 3)).tolist()
    strength, spread = rng.lognormal(0, kind.odour_spread), kind.odour_spread
    return Object(
        name,
        _base_mesh(kind.build, kind.like or name, instance % BASE_MESHES),
        replace(kind.material, **drawn),
        scale,
        wall_thickness=kind.wall and kind.wall * scale,
        odour=kind.odour and {gas: rate * strength * rng.lognormal(0, spread) for gas, rate in kind.odour.items()},
        tint=(red, green, blue),
    )


def families(kinds: dict[str, Kind]) -> dict[str, Family]:
    return {name: Family(name, partial(_instance, name, kind)) for name, kind in kinds.items()}
