"""What the bodies of a world give off."""

import numpy as np

from polysense.assets.gases import DIFFUSIVITY, GASES, WATER
from polysense.assets.shape import PATCHES
from polysense.core.arrays import Array
from polysense.sim.conditions import Air
from polysense.sim.physics.world import World

SOURCE = np.dtype(
    [
        ("body", "i8"),
        ("radius", "f8"),  # of the sphere with the same area
        ("rates", "f8", len(GASES)),  # ppm m³/s
        ("centre", "f8", 3),
        ("patches", "f8", (PATCHES, 3)),  # in its frame; each gives off an equal share
    ]
)


def molar_volume(air: Air) -> float:
    """m³/mol at one atmosphere."""
    return 8.314 * (air.temperature + 273.15) / 101_325


def saturation(air: Air) -> float:
    """ppm of water vapour in saturated air, by the Magnus formula."""
    return 610.94 * np.exp(17.625 * air.temperature / (air.temperature + 243.04)) / 101_325 * 1e6


def diffusivities(air: Air) -> Array:
    """m²/s for each gas, growing with absolute temperature to the power 1.75."""
    return np.array(list(DIFFUSIVITY.values())) * ((air.temperature + 273.15) / 293.15) ** 1.75


def gas_sources(world: World) -> Array:
    """A `SOURCE` for each body that gives off anything, under the world's present conditions."""
    air, found = world.conditions.air, []
    for body, solid in enumerate(world.scene.solids):
        if solid is None:
            continue
        coat = world.coating(body)
        if not (coat.wetness or solid.odour or (solid.odour is None and solid.material.odour)):
            continue
        radius = np.sqrt(solid.shape.sheet.amount / (4 * np.pi)) * solid.scale
        rates = solid.emission * coat.odour * molar_volume(air)
        # A wet surface saturates the air next to it, and loses water as a sphere of its area would.
        thirst = saturation(air) * (1 - air.humidity)
        rates[WATER] += coat.wetness * 4 * np.pi * radius * diffusivities(air)[WATER] * thirst
        found.append((body, radius, rates, solid.shape.sheet.centre * solid.scale, solid.shape.patches * solid.scale))
    return np.array(found, SOURCE)
