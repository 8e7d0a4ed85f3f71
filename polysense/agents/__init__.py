"""What acts. An agent sees only observations, and is made anew for each episode."""

import os
import pkgutil
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol

from polysense.core.arrays import Array
from polysense.core.errors import InputError

if TYPE_CHECKING:
    import gymnasium as gym

GENERIC = "polysense.agents.reach_and_close:ReachAndClose"
Policy = str | os.PathLike | Callable[..., Any]


class Agent(Protocol):
    def act(self, observation: dict[str, Array]) -> Array:
        """The next action."""


def load_agent(policy: Any) -> Any:
    """A trained policy, or the path of one, as a class of agent. Any other policy is given back."""
    from polysense.agents.learned import LearnedPolicy, load_policy

    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and ":" not in policy and Path(policy).exists()):
        policy = load_policy(policy)
    return policy.agent() if isinstance(policy, LearnedPolicy) else policy


def resolve_policy(env: "gym.Env[Any, Any]", policy: Policy | None = None) -> Any:
    """The class or function that acts: `policy`, or else the rig's scripted agent, or else the generic one."""
    policy = policy or env.unwrapped.rig.agent or GENERIC  # type: ignore[attr-defined]
    policy = load_agent(policy)
    try:
        found = pkgutil.resolve_name(policy) if isinstance(policy, str) else policy
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot find the policy {policy!r}, which should be module:name or a folder from `train`: {error}"
        ) from None
    if not callable(found):
        raise InputError(f"a policy must be a function of the observation, or an agent's class, not {found!r}")
    return found


def scripted(env: "gym.Env[Any, Any]", seed: int = 0, policy: Policy | None = None) -> Agent:
    """An agent for one episode: by default the rig's own exploration.

    A `policy` is a function from observation to action, a class that takes (env, seed) and has `act`, or the path of a
    trained policy.
    """
    found = resolve_policy(env, policy)
    return found(env.unwrapped, seed) if isinstance(found, type) else SimpleNamespace(act=found)
