"""Free vibrations of a shape, by finite elements."""

from polysense.assets.geometry.modes.eigen import MODES, Modes
from polysense.assets.geometry.modes.shell import outer_wall, shell_modes
from polysense.assets.geometry.modes.solid import solid_modes

__all__ = ["MODES", "Modes", "outer_wall", "shell_modes", "solid_modes"]
