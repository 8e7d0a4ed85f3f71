"""Whole episodes, through the interface that users call."""

import gymnasium as gym
import numpy as np

import polysense

HAND = "polysense/TouchSmell-v0"
SMALL_CAMERA = {"camera": {"width": 48, "height": 36}}


def hand(**arguments):
    return gym.make(HAND, **{"engine": "mujoco", "objects": ["stone"], "sensors": SMALL_CAMERA, **arguments})


def play(env, seed=0, steps=None, actions=None, **options):
    """Observations and infos (the reset's first) and actions, of the scripted agent or of given actions."""
    observation, info = env.reset(seed=seed, options=options)
    agent = polysense.agents.scripted(env, seed) if actions is None else None
    observations, infos, taken, over = [observation], [info], [], False
    while not over and len(taken) != (len(actions) if steps is None and agent is None else steps):
        taken.append(agent.act(observation) if agent else actions[len(taken)])
        observation, info["reward"], terminated, truncated, info = env.step(taken[-1])
        observations.append(observation)
        infos.append(info)
        over = terminated or truncated
    return {name: np.array([each[name] for each in observations]) for name in observation}, infos, taken
