"""Active object recognition, as a task over any rig."""

from typing import Any

import gymnasium as gym
import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range

ANSWER_THRESHOLD = 0.9  # high, so that a random agent explores for a while


class Identify(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Makes the task to explore the object, and then to name it.

    Actions:
        The rig's; then a number that answers when it is above 0.9; then a score for each of `classes`. The class with
        the best score is the answer.

    Rewards:
        A right answer earns 1 and a wrong one nothing, and each second costs `cost`. The rig's reward is left out.

    End:
        At the answer, when `info` gains `answer` and `is_success`. If the rig's own episode ends first, that step's
        scores are the answer.

    Args:
        env: An environment with at least two classes of object.
        cost: The penalty for each second.

    Attributes:
        classes: The names of the objects, in the order of their scores.
    """

    def __init__(self, env: gym.Env, cost: float = 0.02) -> None:
        check_range("the cost of a second", cost, 0)
        gym.utils.RecordConstructorArgs.__init__(self, cost=cost)
        gym.Wrapper.__init__(self, env)
        self.classes = list(env.get_wrapper_attr("catalogue").entries)
        if len(self.classes) < 2:
            raise InputError(f"there is nothing to identify: the only object is {self.classes[0]}")
        self._step_cost = cost * env.get_wrapper_attr("dt")
        self._rig_action_size = gym.spaces.flatdim(env.action_space)
        self.action_space = gym.spaces.Box(-1, 1, (self._rig_action_size + 1 + len(self.classes),), np.float32)

    @override
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode, whose object must have a label."""
        observation, info = self.env.reset(seed=seed, options=options)
        if "object" not in info:
            raise InputError("these streams have no label, so an answer could not be judged")
        return observation, info

    @override
    def step(self, action: Array) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Step the rig, and judge the answer if there is one."""
        action = np.asarray(action, float)
        shape = self.action_space.shape
        if action.shape != shape or not np.isfinite(action).all():
            raise InputError(f"an action must be {shape} finite numbers: the rig's, 1, and the scores")
        size = self._rig_action_size
        observation, _, terminated, truncated, info = self.env.step(action[:size])
        if not (terminated or truncated or action[size] > ANSWER_THRESHOLD):
            return observation, -self._step_cost, False, False, info
        answer = self.classes[action[size + 1 :].argmax()]
        correct = answer == info["object"]
        return observation, correct - self._step_cost, True, False, {**info, "answer": answer, "is_success": correct}
