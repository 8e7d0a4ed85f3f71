"""An object: a shape at a scale, made of a material."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polysense.assets.gases import Odour, mixture
from polysense.assets.geometry.inertia import Inertial
from polysense.assets.materials import PRESS_RADIUS, STIFFNESS_RANGE, Material
from polysense.assets.shape import SHEET_THICKNESS, Shape
from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError, check_positive, pick
from polysense.core.seeding import SPLITS
from polysense.core.transforms import CORNERS

DENSEST = 23_000.0  # kg/m³: no metal is heavier
PINCHED_TUBE = 1.37  # a thin cylinder under a point load has k = 1.37 E t^2.5 / R^1.5; assumed for every shell


@dataclass(frozen=True)
class Object:
    """Anything solid. No sense ever reads `name`."""

    name: str
    shape: Shape
    material: Material
    scale: float = 1.0  # metres for each unit of the shape
    mass: float | None = None  # kg; by default from the material's density
    wall_thickness: float | None = None  # m; makes it a hollow shell
    odour: Odour | None = None  # by default the material's
    tint: Vector = (1.0, 1.0, 1.0)  # multiplies its colours
    split: str | None = None  # train, validation or test, if the user has chosen
    units_given: bool = True  # False if its file was only assumed to be in metres

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError(f"an object's name must be some text, not {self.name!r}")
        for name in ("scale", "mass", "wall_thickness"):
            if getattr(self, name) is not None:
                check_positive(f"the {name} of {self.name}", getattr(self, name))
        if self.wall_thickness and self.wall_thickness > self.size / 4:
            raise InputError(
                f"{self.name} is {self.size:.3g} m across, so its wall cannot be {self.wall_thickness:g} m "
                "thick; give wall_thickness in metres"
            )
        box = np.maximum(self.shape.extents * self.scale, 0.01 * self.size).prod()
        if self.mass and self.mass > DENSEST * box:
            raise InputError(f"{self.name} is too small to weigh {self.mass:g} kg; give its mass in kilograms")
        mixture(self.odour or {})
        if self.split is not None:
            object.__setattr__(self, "split", pick("split", self.split, SPLITS))

    @property
    def size(self) -> float:
        """The longest side of its box, in metres."""
        return float(self.shape.extents.max() * self.scale)

    @property
    def corners(self) -> Array:
        """Of its box, in metres."""
        return self.shape.bounds[CORNERS, range(3)] * self.scale

    @cached_property
    def wall(self) -> float | None:
        """The wall's thickness in the shape's units, or None for a solid."""
        if self.wall_thickness:
            return self.wall_thickness / self.scale
        return None if self.shape.solid else float(SHEET_THICKNESS * self.shape.extents.max())

    @cached_property
    def inertial(self) -> Inertial:
        """Its volume, centre of mass and inertia per kilogram, in metres."""
        unit = self.shape.wall(self.wall) if self.wall else self.shape.solid
        assert unit is not None
        volume = unit.amount * (self.wall or 1.0) * self.scale**3
        return Inertial(volume, unit.centre * self.scale, unit.gyration * self.scale**2)

    @property
    def kilograms(self) -> float:
        """Its mass, given or derived."""
        return self.mass or self.material.density * self.inertial.amount

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        return self.inertial.principal(self.kilograms)

    @cached_property
    def stiffness(self) -> float:
        """N/m under a finger, within what the engines hold to."""
        if self.material.stiffness:
            return self.material.stiffness
        stiffness = 2 * PRESS_RADIUS * self.material.contact_modulus
        if self.wall_thickness:
            radius = np.median(self.shape.extents) * self.scale / 2
            wall = PINCHED_TUBE * self.material.youngs * self.wall_thickness**2.5 / radius**1.5
            stiffness = min(stiffness, wall)
        return float(min(max(stiffness, STIFFNESS_RANGE[0]), STIFFNESS_RANGE[1]))

    @property
    def emission(self) -> Array:
        """µmol/s of each gas from its whole surface."""
        odour = self.material.odour if self.odour is None else self.odour
        return mixture(odour) * self.shape.sheet.amount * self.scale**2

    def prepare(self) -> None:
        """Derive now, and cache, all that the engines and senses will ask of it."""
        _ = (self.shape.colliders, self.shape.sdf, self.inertial, self.shape.modes(self.material.poisson, self.wall))

    def properties(self) -> dict[str, str | float]:
        """The truth about it, for a dataset's index."""
        return {
            "material": self.material.name,
            "size": self.size,
            "mass": self.kilograms,
            "stiffness": self.stiffness,
            "youngs": float(self.material.youngs),
            "friction": float(self.material.friction),
            "roughness": float(self.material.roughness),
        }


@dataclass(frozen=True)
class Family:
    """Objects of one kind. `make(instance)` gives the same object for the same integer, always."""

    name: str
    make: Callable[[int], Object]
