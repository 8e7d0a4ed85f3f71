"""What acts. An agent sees only observations, and is made anew for each episode."""

import pkgutil
from typing import TYPE_CHECKING, Any, Protocol

from polysense.arrays import Array
from polysense.errors import InputError

if TYPE_CHECKING:
    import gymnasium as gym


class Agent(Protocol):
    def act(self, observation: dict[str, Array]) -> Array:
        """The next action."""


def agent_class(env: "gym.Env[Any, Any]") -> Any:
    """The class of a rig's scripted agent. Its `reads` names the streams that it makes use of."""
    agent = getattr(getattr(env.unwrapped, "rig", None), "agent", None)
    if agent is None:
        raise InputError(f"{env.spec.id if env.spec else env} has no scripted agent")
    return pkgutil.resolve_name(agent) if isinstance(agent, str) else agent


def scripted(env: "gym.Env[Any, Any]", seed: int = 0) -> Agent:
    """The rig's own exploration, for one episode."""
    return agent_class(env)(env.unwrapped, seed)
