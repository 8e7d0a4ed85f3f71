"""The scripted agent of SkinGrasp-v0, and its perception from the rig's cameras and gyroscopes."""

from polysense.agents.skin_grasper.agent import Findings, SkinGrasper, SkinGrasperConfig
from polysense.agents.skin_grasper.sight import Sight, Tracker

__all__ = ["Findings", "Sight", "SkinGrasper", "SkinGrasperConfig", "Tracker"]
