"""Touch: the engine's few contact points, spread over a skin."""

from polysense.sim.sensors.tactile.pads import Pads
from polysense.sim.sensors.tactile.patches import Patch, fingertip_patch, flat_patch
from polysense.sim.sensors.tactile.skin import Skin

__all__ = ["Pads", "Patch", "Skin", "fingertip_patch", "flat_patch"]
