"""The scripted agent of ShapeHandling-v0."""

from polysense.agents.shapes.agent import Handler, HandlerConfig
from polysense.agents.shapes.habits import Habits

__all__ = ["Habits", "Handler", "HandlerConfig"]
