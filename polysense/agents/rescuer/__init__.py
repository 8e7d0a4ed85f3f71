"""The rescuer of Liu et al. (2022), who digs blind."""

from polysense.agents.rescuer.agent import Rescuer

__all__ = ["Rescuer"]
