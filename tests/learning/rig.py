"""A small, quick environment to learn in."""

import gymnasium as gym

import polysense  # noqa: F401, which registers it

HAND = {"engine": "mujoco", "streams": ["touch", "smell", "joints"], "duration": 0.5, "objects": ["orange", "stone"]}


def hand(**arguments):
    return gym.make("polysense/TouchSmell-v0", **{**HAND, **arguments})
