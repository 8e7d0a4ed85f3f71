"""Running agents in environments to fill a dataset."""

from polysense.generation.generate import generate

__all__ = ["generate"]
