"""How any policy does on objects that it has not met."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from polysense import agents
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import check_range
from polysense.datasets.generation.job import make_env, with_agent_streams
from polysense.envs.env import RigEnv
from polysense.learning.identify import Identify


class RandomAgent:
    """Uniform actions, drawn anew at each step."""

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        self._rng, self.size = np.random.default_rng(seed), len(env.actions.names)

    def act(self, observation: dict[str, Array]) -> Array:
        return self._rng.uniform(-1, 1, self.size).astype(np.float32)


def played(env: gym.Env, policy: agents.Policy | None, seed: int, number: int) -> Iterator[tuple[Any, float, dict]]:
    """The observation, reward and `info` of each step of one episode. Objects take turns by `number`."""
    seed = seeding.derive("evaluation", seed, number)
    observation, info = env.reset(seed=seed, options=env.get_wrapper_attr("catalogue").turn(number))
    agent, over = agents.scripted(env, seed, policy), False
    if isinstance(agent, RandomAgent):
        agent.size = gym.spaces.flatdim(env.action_space)
    while not over:
        observation, reward, terminated, truncated, info = env.step(agent.act(observation))
        over = terminated or truncated
        yield observation, float(reward), info


def evaluate(
    environment: str,
    policy: agents.Policy | None = None,
    episodes: int = 20,
    *,
    seed: int = 0,
    identify: bool = False,
    wrap: Callable[[gym.Env], gym.Env] | None = None,
    **arguments: Any,
) -> Any:
    """A pyarrow table, with a row for each episode. `policy` is as for `generate`, and by default the scripted agent.

    Objects come from the test split, unless `split` says otherwise. `wrap` puts your wrappers on the environment. With
    one seed, every policy meets the same episodes.
    """
    import pyarrow as pa

    check_range("the number of episodes", episodes, 1)
    arguments, policy, rows = {"split": "test", **arguments}, agents.load_agent(policy), []
    env: gym.Env = with_agent_streams(make_env(environment, arguments), environment, arguments, policy)
    env = Identify(env) if identify else env
    with wrap(env) if wrap else env as env:
        for number in range(episodes):
            rewards = []
            for _, reward, info in played(env, policy, seed, number):  # noqa: B007
                rewards.append(reward)
            row = {"episode": number, "object": info.get("object"), "instance": info.get("instance")}
            row |= {"steps": len(rewards), "return": sum(rewards), "success": info.get("is_success")}
            rows.append(row | ({"answer": info["answer"]} if identify else {}))
    return pa.Table.from_pylist(rows)
