"""Touch: the engine's few contact points, spread over a skin."""

from polysense.sim.touch.pads import Pads
from polysense.sim.touch.patches import Patch, fingertip_patch, flat_patch
from polysense.sim.touch.skin import Skin

__all__ = ["Pads", "Patch", "Skin", "fingertip_patch", "flat_patch"]
