"""The scripted agent of RubbleRescue-v0, after Liu et al. (2022). It digs by touch and smell, without vision."""

from polysense.agents.rescuer.agent import Rescuer

__all__ = ["Rescuer"]
