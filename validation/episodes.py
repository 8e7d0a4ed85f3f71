"""Whole episodes, through the interface that users call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import polysense

HAND = "polysense/TouchSmell-v0"
SMALL_CAMERA = {"camera": {"width": 48, "height": 36}}


class Rollout(NamedTuple):
    """What happened in an episode, or in its first steps.

    Attributes:
        observations: By stream, a (steps + 1, ...) array that starts with the reset's observation.
        infos: The reset's `info` and then each step's. All but the last also hold the next step's `reward`.
        actions: Each step's action.
    """

    observations: dict[str, np.ndarray]
    infos: list[dict[str, Any]]
    actions: list[np.ndarray]


def hand(**arguments: Any) -> gym.Env:
    """Make the five-finger hand's environment, by default with a stone and a small camera.

    Args:
        **arguments: For `gymnasium.make`.
    """
    defaults = {"engine": "mujoco", "objects": ["stone"], "sensors": SMALL_CAMERA}
    return gym.make(HAND, **(defaults | arguments))


def play(
    env: gym.Env, seed: int = 0, steps: int | None = None, actions: Sequence[np.ndarray] | None = None, **options: Any
) -> Rollout:
    """Reset an environment, and run it until it ends.

    Args:
        env: The environment.
        seed: Of the episode and of the agent.
        steps: Stop after this many. By default that is when the given actions run out.
        actions: One for each step, in place of the scripted agent's.
        **options: For `reset`, such as `object`.
    """
    observation, info = env.reset(seed=seed, options=options)
    agent = polysense.agents.scripted(env, seed) if actions is None else None
    if steps is None and actions is not None:
        steps = len(actions)
    observations = [observation]
    infos = [info]
    taken = []
    while len(taken) != steps:
        action = agent.act(observation) if actions is None else actions[len(taken)]
        observation, reward, terminated, truncated, info = env.step(action)
        infos[-1]["reward"] = reward
        taken.append(action)
        observations.append(observation)
        infos.append(info)
        if terminated or truncated:
            break
    return Rollout({name: np.array([each[name] for each in observations]) for name in observation}, infos, taken)
