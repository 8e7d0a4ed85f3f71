"""The scripted agent of ShapeHandling-v0."""

from polysense.agents.handler.agent import Handler
from polysense.agents.handler.habits import Habits

__all__ = ["Habits", "Handler"]
