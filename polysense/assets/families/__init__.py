"""The eleven objects of Liu et al. (2022), as families whose instances vary.

An instance picks one of a few base meshes and draws its size, stiffness, friction, roughness, density, tint
and the strength of each gas that it gives off.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from polysense import seeding
from polysense.assets.families import shapes
from polysense.assets.materials import MATERIALS, Material
from polysense.assets.objects import Family, Object
from polysense.assets.shape import Shape
from polysense.assets.star_nose import FITTED

BASE_MESHES = 3
SIZE_SPREAD = 0.12  # sizes lie within this share of the base mesh's
SPREADS = {"youngs": 0.25, "density": 0.08, "friction": 0.12, "roughness": 0.25}  # SD of the log; assumed


@dataclass(frozen=True)
class _Kind:
    build: Callable[[np.random.Generator], Shape]
    material: Material
    wall: float | None = None


def _like(base: str, name: str, **changes: float) -> Material:
    return replace(MATERIALS[base], name=name, **changes)  # type: ignore[arg-type]


# Departures from the base materials are assumed.
_KINDS = {
    "orange": _Kind(shapes.orange, MATERIALS["fruit"]),
    "towel": _Kind(shapes.towel, _like("cloth", "terry", youngs=3e4, density=150, roughness=2e-4, grain=2.5e-3)),
    "stone": _Kind(shapes.stone, MATERIALS["stone"]),
    "can": _Kind(shapes.can, MATERIALS["aluminium"], wall=1.6e-4),
    "clothes": _Kind(shapes.clothes, _like("cloth", "cotton", youngs=4e4, density=170)),
    "carton": _Kind(shapes.carton, MATERIALS["cardboard"], wall=6e-4),
    "mug": _Kind(shapes.mug, MATERIALS["ceramic"], wall=shapes.MUG_WALL),
    "mouse": _Kind(shapes.mouse, _like("flesh", "furred flesh", density=600, roughness=4e-5)),
    "hair": _Kind(shapes.hair, _like("flesh", "scalp", youngs=2.5e5, friction=0.25, ridge_height=1.5e-4)),
    "leg": _Kind(shapes.leg, _like("flesh", "flesh", youngs=7e4)),
    "arm": _Kind(shapes.arm, MATERIALS["flesh"]),
}


@cache
def _base_mesh(name: str, variant: int) -> Shape:
    return _KINDS[name].build(seeding.generator("mesh", name, variant))


def _instance(name: str, instance: int) -> Object:
    kind, rng = _KINDS[name], seeding.generator("instance", name, instance)
    scale = rng.uniform(1 - SIZE_SPREAD, 1 + SIZE_SPREAD)
    drawn = {key: getattr(kind.material, key) * rng.lognormal(0, spread) for key, spread in SPREADS.items()}
    red, green, blue = (rng.uniform(0.88, 1.0) * rng.uniform(0.94, 1.04, 3)).tolist()
    odour, spread = FITTED["odours"][name], FITTED["spread"]
    strength = rng.lognormal(0, spread)
    return Object(
        name,
        _base_mesh(name, instance % BASE_MESHES),
        replace(kind.material, **drawn),
        scale,
        wall_thickness=kind.wall and kind.wall * scale,
        odour={gas: rate * strength * rng.lognormal(0, spread) for gas, rate in odour.items()},
        tint=(red, green, blue),
    )


FAMILIES = {name: Family(name, partial(_instance, name)) for name in _KINDS}
