"""Measurements of the simulator beside theory and real recordings.

The tests assert on them, and `python -m evidence` draws them for `docs/validation.md`.
"""
