"""Six plain shapes, each soft or hard: twelve classes of shape and rigidity for the nine-finger hand.

The paper names only a 5 cm plastic cylinder, so the rest are assumed. Density is drawn apart from the class. As in a
foam, strength goes as density to the power 1.5, so the light ones are the fragile ones.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from polysense.assets.geometry.colliders import Collider, hull_corners
from polysense.assets.objects.instances import FamilySpec, build_families, derive_material
from polysense.assets.primitives import assemble, box, ellipsoid, revolve
from polysense.assets.rigid_object import Family, Object
from polysense.assets.shape import Shape
from polysense.core import seeding

DENSITIES = (150.0, 2500.0)  # kg/m³: the range of a log-uniform draw; assumed
MIN_STRENGTH = 22e3  # Pa: the compressive strength at the least density; assumed
_CLAY = (0.86, 0.8, 0.74)


def _ball(rng: Generator) -> Shape:
    radius = rng.uniform(0.029, 0.033)
    return assemble([ellipsoid(radius, _CLAY, 48)], [Collider("sphere", np.array([radius]))])


def _cylinder(rng: Generator) -> Shape:
    radius = rng.uniform(0.027, 0.032)
    height = rng.uniform(0.05, 0.07)
    return assemble([revolve([(radius, 0), (radius, height)], _CLAY, 54)])


def _cube(rng: Generator) -> Shape:
    return box(rng.uniform(0.05, 0.058, 3), _CLAY)


def _cone(rng: Generator) -> Shape:
    """Cut short, and standing on its narrow end, as a cup does."""
    radius = rng.uniform(0.024, 0.027)
    height = rng.uniform(0.055, 0.065)
    return assemble([revolve([(radius, 0), (radius + 0.14 * height, height)], _CLAY, 54)])


def _ribbed(rng: Generator) -> Shape:
    radius = rng.uniform(0.027, 0.032)
    pitch = rng.uniform(0.005, 0.0065)
    rib = revolve(
        [(radius - 0.002, 0), (radius, 0.4 * pitch), (radius, 0.6 * pitch), (radius - 0.002, pitch)], _CLAY, 54
    )
    core, outer = (revolve([(r, 0), (r, 10 * pitch)], _CLAY, 54) for r in (radius - 0.0018, radius))
    ribs = [rib.at((0, 0, i * pitch)) for i in range(10)]
    return assemble([core, *ribs], [Collider("hull", hull_corners(outer.points))])


def _studded(rng: Generator) -> Shape:
    radius = rng.uniform(0.029, 0.033)
    count = int(rng.integers(330, 420))
    # A Fibonacci lattice spreads the studs evenly.
    z = 1 - 2 * (np.arange(count) + 0.5) / count
    azimuth = np.arange(count) * np.pi * (3 - np.sqrt(5))
    directions = np.column_stack([np.sqrt(1 - z**2) * np.cos(azimuth), np.sqrt(1 - z**2) * np.sin(azimuth), z])
    studs = [ellipsoid(0.0022, _CLAY, 4).at(direction * (radius - 0.0022)) for direction in directions]
    return assemble([ellipsoid(radius - 0.0016, _CLAY, 24), *studs], [Collider("sphere", np.array([radius - 2e-4]))])


SHAPES = {"ball": _ball, "cylinder": _cylinder, "cube": _cube, "cone": _cone, "ribbed": _ribbed, "studded": _studded}
_MATERIALS = {
    "soft": derive_material("foam", "soft foam", youngs=6e4, relaxation=0.15, friction=0.45, roughness=2e-5),
    "hard": derive_material("foam", "hard foam", youngs=5.5e5, relaxation=0.05, friction=0.45, roughness=2e-5),
}
_BASE_FAMILIES = build_families(
    {
        f"{rigidity}_{shape}": FamilySpec(build, material, draws_as=shape)
        for shape, build in SHAPES.items()
        for rigidity, material in _MATERIALS.items()
    }
)


def _draw_solid(name: str, instance: int) -> Object:
    thing = _BASE_FAMILIES[name].make(instance)
    rng = seeding.generator("solid", name, instance)
    density = float(np.exp(rng.uniform(*np.log(DENSITIES))))
    material = replace(
        thing.material,
        density=density,
        strength=MIN_STRENGTH * (density / DENSITIES[0]) ** 1.5 * rng.lognormal(0, 0.15),
        youngs=thing.material.youngs * rng.lognormal(0, 0.25),
        friction=thing.material.friction * rng.lognormal(0, 0.45),
    )
    return replace(thing, material=material, odour={}, scale=thing.scale * rng.uniform(0.97, 1.03))


SOLIDS = {name: Family(name, partial(_draw_solid, name)) for name in _BASE_FAMILIES}
