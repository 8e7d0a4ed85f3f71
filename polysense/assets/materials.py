"""One record of a material drives its friction, stiffness, sound, print, look and odour."""

import math
from dataclasses import dataclass, field

from polysense.assets.gases import Odour, mixture
from polysense.core.arrays import Vector
from polysense.core.errors import InputError, check_positive, check_range, pick

STIFFNESS_RANGE = (200.0, 10_000.0)  # N/m that both engines hold to; harder things differ in print and sound
PRESS_RADIUS = 0.005  # m: the fingertip-sized flat punch that turns a modulus into a stiffness


@dataclass(frozen=True)
class Material:
    """A solid's bulk and surface, in SI units. Derive one with `dataclasses.replace`.

    A vibration at angular frequency w dies at the rate (alpha + loss * w + beta * w²) / 2. Under a held
    press, stiffness falls by the share `relaxation`, with the time constant `relaxation_time`.
    """

    name: str
    youngs: float
    density: float
    poisson: float = 0.3
    friction: float = 0.4  # of a pair: the geometric mean of the two
    loss: float = 0.0
    alpha: float = 0.0
    beta: float = 0.0
    relaxation: float = 0.0
    relaxation_time: float = 1.0
    roughness: float = 2e-6  # RMS height of the fine relief
    grain: float = 5e-4  # its longest wavelength
    ridge_height: float = 0.0  # crest to trough, of ridges that follow each other along the object's x axis
    ridge_spacing: float = 0.002
    colour: Vector = (0.7, 0.7, 0.7)  # sRGB from 0 to 1, for meshes that bring no colour
    gloss: float = 0.1
    odour: Odour = field(default_factory=dict)
    stiffness: float | None = None  # N/m under a finger; by default it follows from `youngs`
    strength: float = math.inf  # Pa under a fingertip that crushes it, for tasks that care

    def __post_init__(self) -> None:
        for name in ("youngs", "density", "relaxation_time", "grain", "ridge_spacing"):
            check_positive(f"a material's {name}", getattr(self, name))
        for name in ("friction", "loss", "alpha", "beta", "roughness", "ridge_height"):
            check_range(f"a material's {name}", getattr(self, name), 0)
        check_range("a material's poisson", self.poisson, 0, 0.499)
        check_range("a material's relaxation", self.relaxation, 0, 0.9)
        check_range("a material's gloss", self.gloss, 0, 1)
        if not isinstance(self.colour, tuple | list) or len(self.colour) != 3:
            raise InputError(f"a material's colour must be red, green and blue, not {self.colour!r}")
        for part in self.colour:
            check_range("each part of a material's colour", part, 0, 1)
        if self.stiffness is not None:
            check_range("a material's stiffness in N/m", self.stiffness, *STIFFNESS_RANGE)
        if self.strength != math.inf:
            check_positive("a material's strength", self.strength)
        mixture(self.odour)

    @property
    def contact_modulus(self) -> float:
        """Hertz's E / (1 - v²)."""
        return self.youngs / (1 - self.poisson**2)


# Published: modulus, density and damping of plastic, wood, ceramic and steel are the sound-synthesis presets
# of Wang and James (2019); foam's and cloth's are from Allard and Atalla (2009); skin's friction is from
# Zhang and Mak (1999). Everything else, and every odour, is assumed.
# fmt: off
MATERIALS = {resolve_material.name: resolve_material for resolve_material in (
    Material("plastic", 1.4e9, 1070, 0.35, 0.3, alpha=30, beta=1e-6, colour=(0.25, 0.45, 0.75), gloss=0.4,
             odour={"acetone": 0.012, "methanol": 0.006}),
    Material("wood", 11e9, 750, 0.25, 0.4, alpha=60, beta=2e-6, roughness=1e-5, grain=1e-3,
             colour=(0.72, 0.55, 0.36), odour={"methanol": 0.01, "limonene": 0.004}),
    Material("ceramic", 72e9, 2700, 0.19, 0.3, alpha=6, beta=1e-7, roughness=5e-7,
             colour=(0.93, 0.92, 0.88), gloss=0.7),
    Material("steel", 200e9, 7850, 0.29, 0.3, alpha=5, beta=3e-8, roughness=8e-7,
             colour=(0.6, 0.62, 0.65), gloss=0.8),
    Material("aluminium", 69e9, 2700, 0.33, 0.3, alpha=10, loss=1e-3, roughness=8e-7,
             colour=(0.8, 0.81, 0.83), gloss=0.8),
    Material("stone", 50e9, 2600, 0.25, 0.6, loss=0.008, roughness=8e-5, grain=4e-3,
             colour=(0.52, 0.51, 0.49)),
    Material("concrete", 30e9, 2350, 0.2, 0.6, loss=0.012, roughness=1e-4, grain=3e-3,
             colour=(0.64, 0.63, 0.6), gloss=0.0),
    Material("brick", 12e9, 1800, 0.2, 0.6, loss=0.015, roughness=1.2e-4, grain=2.5e-3,
             colour=(0.62, 0.32, 0.23), gloss=0.0),
    Material("cardboard", 3e9, 700, 0.3, 0.4, loss=0.04, relaxation=0.1, roughness=8e-6,
             colour=(0.71, 0.56, 0.38), gloss=0.05, odour={"methanol": 0.002}),
    Material("rubber", 5e6, 1100, 0.48, 0.9, loss=0.12, relaxation=0.05, roughness=5e-6,
             colour=(0.16, 0.16, 0.17), odour={"hydrogen_sulphide": 0.002, "acetone": 0.006}),
    Material("silicone", 1e6, 1050, 0.48, 1.0, loss=0.1, relaxation=0.05, colour=(0.85, 0.85, 0.82)),
    Material("fruit", 4e5, 950, 0.4, 0.5, loss=0.15, relaxation=0.2, relaxation_time=2.0, roughness=3e-5,
             grain=2e-3, colour=(0.9, 0.72, 0.15), gloss=0.3,
             odour={"ethanol": 0.04, "methanol": 0.01, "limonene": 0.005, "water": 5.0}),
    Material("foam", 1.3e5, 33, 0.3, 0.8, loss=0.1, relaxation=0.35, roughness=6e-5, grain=1.5e-3,
             colour=(0.85, 0.4, 0.3), gloss=0.0, odour={"acetone": 0.004}),
    Material("sponge", 2.5e4, 25, 0.2, 0.8, loss=0.2, relaxation=0.3, roughness=1.5e-4, grain=3e-3,
             colour=(0.95, 0.85, 0.3), gloss=0.0),
    Material("cloth", 2e4, 60, 0.0, 0.4, loss=0.5, relaxation=0.25, roughness=5e-5, grain=1e-3,
             colour=(0.4, 0.5, 0.7), gloss=0.0),
    Material("flesh", 5e4, 1050, 0.47, 0.46, loss=0.3, relaxation=0.3, relaxation_time=1.5, roughness=2e-5,
             colour=(0.85, 0.66, 0.55), odour={"ammonia": 0.01, "acetone": 0.005, "water": 50.0}),
)}
# fmt: on


def resolve_material(which: str | Material) -> Material:
    """A built-in material by name; a `Material` is passed through."""
    return which if isinstance(which, Material) else MATERIALS[pick("material", which, MATERIALS)]
