"""Naming an object from fingertip pressure and gas sensors together."""
