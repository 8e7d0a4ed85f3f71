"""Measurements of the simulator beside theory and real recordings.

The tests assert on them, and `python -m validation` draws them for `docs/validation.md`.
"""
