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
LOG_SPREADS = {"youngs": 0.25, "density": 0.08, "friction": 0.12, "roughness": 0.25}  # SD of the log; assumed


@dataclass(frozen=True, eq=False)
class FamilySpec:
    """What a family's instances are drawn from.

    Attributes:
        build: Builds one base mesh from a random generator.
        material: The median material.
        wall: The wall thickness in metres at scale 1, or None for a solid.
        size_spread: Sizes lie within this fraction of the base mesh's.
        odour: The median emission of each gas in µmol/(m² s), or None for the material's.
        odour_spread: The standard deviation of the log of the whole odour's strength, and again of each gas's.
        draws_as: Seeds the draws in place of the family's name. Families that share it match instance for instance.
    """

    build: Callable[[np.random.Generator], Shape]
    material: Material
    wall: float | None = None
    size_spread: float = 0.12  # sizes lie within this share of the base mesh's
    odour: Odour | None = None
    odour_spread: float = 0.0
    draws_as: str | None = None


def derive_material(base: str, name: str, **changes: Any) -> Material:
    """Make a variant of a built-in material.

    Args:
        base: A key of `MATERIALS`.
        name: The variant's name.
        **changes: Fields of `Material` to replace.
    """
    return replace(MATERIALS[base], name=name, **changes)


@cache
def _base_mesh(build: Callable[[np.random.Generator], Shape], name: str, variant: int) -> Shape:
    return build(seeding.generator("mesh", name, variant))


def _draw_instance(name: str, spec: FamilySpec, instance: int) -> Object:
    seed_name = spec.draws_as or name
    rng = seeding.generator("instance", seed_name, instance)
    scale = rng.uniform(1 - spec.size_spread, 1 + spec.size_spread)
    properties = {key: getattr(spec.material, key) * rng.lognormal(0, spread) for key, spread in LOG_SPREADS.items()}
    brightness = rng.uniform(0.88, 1.0)
    red, green, blue = (brightness * rng.uniform(0.94, 1.04, 3)).tolist()
    odour_strength = rng.lognormal(0, spec.odour_spread)
    odour = spec.odour
    if odour:
        odour = {gas: rate * odour_strength * rng.lognormal(0, spec.odour_spread) for gas, rate in odour.items()}
    return Object(
        name=name,
        shape=_base_mesh(spec.build, seed_name, instance % BASE_MESHES),
        material=replace(spec.material, **properties),
        scale=scale,
        wall_thickness=spec.wall * scale if spec.wall else None,
        odour=odour,
        tint=(red, green, blue),
    )


def build_families(specs: dict[str, FamilySpec]) -> dict[str, Family]:
    """Make families whose instances are drawn on demand.

    Args:
        specs: Each family's specification, by its name.
    """
    return {name: Family(name, partial(_draw_instance, name, spec)) for name, spec in specs.items()}
