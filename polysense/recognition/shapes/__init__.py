"""Tactile and visual classifiers for the padded shapes of Miralles et al. (2022)."""
