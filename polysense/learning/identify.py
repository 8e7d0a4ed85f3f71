"""Naming the object, as a task over any rig."""

from typing import Any

import gymnasium as gym
import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range

ANSWERING = 0.9  # high, so that a random agent explores for a while


class Identify(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """An action is the rig's, then a number that answers when it is above 0.9, then a score for each of `classes`.

    The best score is the answer. A right one earns 1 and a wrong one nothing, and each second costs `cost`. When the
    rig's own episode ends, that step's scores are the answer. The rig's reward is left out.
    """

    def __init__(self, env: gym.Env, cost: float = 0.02) -> None:
        check_range("the cost of a second", cost, 0)
        gym.utils.RecordConstructorArgs.__init__(self, cost=cost)
        gym.Wrapper.__init__(self, env)
        self.classes, self._cost = list(env.get_wrapper_attr("catalogue").entries), cost * env.get_wrapper_attr("dt")
        if len(self.classes) < 2:
            raise InputError(f"there is nothing to identify: the only object is {self.classes[0]}")
        self._own = gym.spaces.flatdim(env.action_space)
        self.action_space = gym.spaces.Box(-1, 1, (self._own + 1 + len(self.classes),), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if "object" not in info:
            raise InputError("these streams have no label, so an answer could not be judged")
        return observation, info

    def step(self, action: Array) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = np.asarray(action, float)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise InputError(
                f"an action must be {self.action_space.shape} finite numbers: the rig's, 1, and the scores"
            )
        observation, _, terminated, truncated, info = self.env.step(action[: self._own])
        if not (terminated or truncated or action[self._own] > ANSWERING):
            return observation, -self._cost, False, False, info
        answer = self.classes[action[self._own + 1 :].argmax()]
        right = answer == info["object"]
        return observation, right - self._cost, True, False, {**info, "answer": answer, "is_success": right}
