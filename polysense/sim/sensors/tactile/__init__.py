"""Touch: the physics engine's few contact points, spread over the taxels of a skin."""

from polysense.sim.sensors.tactile.patches import Patch, fingertip_patch, flat_patch
from polysense.sim.sensors.tactile.skin import Skin

__all__ = ["Patch", "Skin", "fingertip_patch", "flat_patch"]
