"""Classifying an object from fingertip pressure and gas sensors together, after Liu et al. (2022)."""
