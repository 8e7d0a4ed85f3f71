"""The conditions of a world: its air, its light, and any coat on its objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from polysense.assets.gases import mixture
from polysense.core.arrays import Vector
from polysense.core.errors import InputError, check_range


def _check_vector(name: str, vector: Vector, low: float = -np.inf) -> None:
    if not isinstance(vector, tuple | list) or len(vector) != 3:
        raise InputError(f"{name} must be three numbers, not {vector!r}")
    for part in vector:
        check_range(f"each part of {name}", part, low)


@dataclass(frozen=True)
class Air:
    """Still air carries gas by diffusion, and `wind` as a plume. With a `draught`, it seeps between the objects."""

    wind: Vector = (0.0, 0.0, 0.0)  # m/s
    turbulence: float = 0.2  # SD of crosswind gusts, as a share of the wind's speed
    gust_time: float = 1.0  # s that a gust lasts
    temperature: float = 20.0  # °C
    humidity: float = 0.4  # relative, from 0 to 1
    background: Mapping[str, float] = field(default_factory=dict)  # ppm of each gas, everywhere
    noise: float = 40.0  # the room's sound level, in dB SPL
    draught: float = 0.0  # m/s at which air rises out of the ground, as it does through rubble

    def __post_init__(self) -> None:
        _check_vector("the wind", self.wind)
        check_range("turbulence", self.turbulence, 0, 2)
        check_range("gust_time", self.gust_time, 0.01)
        check_range("temperature in °C", self.temperature, -40, 80)
        check_range("humidity", self.humidity, 0, 1)
        check_range("the room's noise in dB", self.noise, -100, 140)
        check_range("the draught in m/s", self.draught, 0, 10)
        mixture(self.background)


@dataclass(frozen=True)
class Lighting:
    """One distant lamp and an even glow. A white face turned to the lamp shows `intensity + ambient`."""

    intensity: float = 0.75
    ambient: float = 0.3
    azimuth: float = 0.9  # rad from +x towards +y: where the lamp is
    elevation: float = 0.95
    colour: Vector = (1.0, 0.98, 0.95)
    background: Vector = (0.72, 0.76, 0.82)  # sRGB where nothing is seen, under the default light
    shadows: bool = True

    def __post_init__(self) -> None:
        for name in ("intensity", "ambient"):
            check_range(f"the light's {name}", getattr(self, name), 0)
        for name in ("azimuth", "elevation"):
            check_range(f"the light's {name}", getattr(self, name))
        _check_vector("the light's colour", self.colour, 0)
        _check_vector("the background", self.background, 0)

    @property
    def towards_lamp(self) -> Vector:
        level = np.cos(self.elevation)
        return level * np.cos(self.azimuth), level * np.sin(self.azimuth), np.sin(self.elevation)


@dataclass(frozen=True)
class Coating:
    """A film on every loose or exposed object. The default is none."""

    friction: float = 1.0  # these three multiply the object's own
    relief: float = 1.0
    odour: float = 1.0
    wetness: float = 0.0  # share of the surface that evaporates like open water
    loss: float = 0.0  # added to the loss factor
    colour: Vector = (0.0, 0.0, 0.0)
    cover: float = 0.0  # how much of the object's own colour it hides


@dataclass(frozen=True)
class Conditions:
    air: Air = Air()
    lighting: Lighting = Lighting()
    coating: Coating = Coating()
