"""The scripted agent of ShapeHandling-v0."""

from polysense.agents.shapes.agent import Handler
from polysense.agents.shapes.habits import Habits

__all__ = ["Habits", "Handler"]
