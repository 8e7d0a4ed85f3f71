"""Finding the simulation inside an environment.

Every library keeps its engine somewhere else, often under private names. So nothing here knows a library: an
environment's attributes are searched, nearest first, for an engine's own object.
"""

import sys
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import accumulate
from types import FunctionType, ModuleType
from typing import Any

from polysense.core.errors import InputError

MAX_DEPTH = 6  # attributes between an unwrapped environment and its engine
MAX_OBJECTS = 20_000  # that are looked at


def is_mujoco_data(candidate: object) -> bool:
    """Whether something is an `MjData`.

    Args:
        candidate: Anything.
    """
    mujoco = sys.modules.get("mujoco")
    return mujoco is not None and isinstance(candidate, mujoco.MjData)


def is_bullet_client(candidate: object) -> bool:
    """Whether something is a `BulletClient`, which several libraries have a copy of.

    Args:
        candidate: Anything.
    """
    return any(base.__name__ == "BulletClient" for base in type(candidate).__mro__)


def locate_simulation(environment: object) -> Callable[[], Any]:
    """Find the `MjData` or `BulletClient` that an environment steps.

    Args:
        environment: Any object that holds one, however it is wrapped.

    Returns:
        A function that gives whatever is in the same place when it is called.

    Raises:
        InputError: There is none, or there are several and none is nearest.
    """
    root = getattr(environment, "unwrapped", environment)
    path = _find_path(root)
    return lambda: reduce(getattr, path, root)


def _find_path(root: object) -> tuple[str, ...]:
    """The names of the attributes that lead from an unwrapped environment to its simulation."""
    level: list[tuple[tuple[str, ...], object]] = [((), root)]
    seen = {id(root)}
    for _ in range(MAX_DEPTH):
        children = [((*path, name), child) for path, holder in level for name, child in _attributes(holder).items()]
        level = []
        for path, child in children:
            if id(child) not in seen and len(seen) < MAX_OBJECTS:
                seen.add(id(child))
                level.append((path, child))
        paths = [path for path, child in level if is_mujoco_data(child) or is_bullet_client(child)]
        if len(paths) > 1 and ("data",) not in paths:
            places = " and ".join(".".join(path) for path in paths)
            raise InputError(
                f"{type(root).__name__} holds several simulations, at {places}; attach the one that it steps"
            )
        if paths:
            return paths[0] if len(paths) == 1 else ("data",)
    raise InputError(
        f"found no MuJoCo data or PyBullet client in {type(root).__name__}. If it makes one at its first reset, reset "
        "it first; or attach(model, data) or the client itself; or, for another engine, write a Host"
    )


def find_control_period(environment: object) -> float | None:
    """The seconds in one step of an environment, if it says.

    Args:
        environment: One of Gymnasium's kind, which has `dt`; or of dm_control's or robosuite's, which have
            `control_timestep`. Either may be on anything between the environment and its simulation.
    """
    root = getattr(environment, "unwrapped", environment)
    for holder in accumulate(_find_path(root)[:-1], getattr, initial=root):
        for name in ("control_timestep", "dt"):
            period = getattr(holder, name, None)
            if period is not None:
                return float(period() if callable(period) else period)
    return None


def find_environment_name(environment: object) -> str:
    """An environment's id in Gymnasium's registry, or else its class's name.

    Args:
        environment: Any environment, however it is wrapped.
    """
    root = getattr(environment, "unwrapped", environment)
    return getattr(getattr(root, "spec", None), "id", type(root).__name__)


def find_body_names(environment: object) -> Mapping[str, int]:
    """The names that an environment gives its PyBullet bodies, each with the body's id.

    Args:
        environment: Any. Only panda-gym is known to name them, in a private attribute of its `sim` as of version 3.0.
            Without that, there are none, and bodies keep the names that PyBullet has for them.
    """
    simulation = getattr(getattr(environment, "unwrapped", environment), "sim", None)
    names = _attributes(simulation).get("_bodies_idx")
    return names if isinstance(names, Mapping) else {}


def _attributes(holder: object) -> dict[str, object]:
    if isinstance(holder, type | ModuleType | FunctionType):
        return {}
    return getattr(holder, "__dict__", {})
