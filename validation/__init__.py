"""Measurements of the simulator beside theory and real recordings.

The tests assert on them, and the commands here write them into the docs. `docs/validation.md` lists those commands.
"""
