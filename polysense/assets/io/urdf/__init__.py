"""Robots from URDF and xacro files."""

from polysense.assets.io.urdf.loader import load_robot

__all__ = ["load_robot"]
