"""The nine-finger hand's agent, and what it makes of its cameras and gyroscopes."""

from polysense.agents.skin_grasper.agent import Findings, SkinGrasper
from polysense.agents.skin_grasper.sight import Sight, Tracker

__all__ = ["Findings", "Sight", "SkinGrasper", "Tracker"]
