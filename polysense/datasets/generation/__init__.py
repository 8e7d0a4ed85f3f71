"""Running agents in environments to fill a dataset."""

from polysense.datasets.generation.generate import generate

__all__ = ["generate"]
