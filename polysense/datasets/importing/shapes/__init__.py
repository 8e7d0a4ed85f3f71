"""Readers for the recordings of Miralles et al. (2022): printed shapes with capacitive pads."""
