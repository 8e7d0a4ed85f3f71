"""The physics engines, behind one narrow seam. Each is imported only when it is used."""

from importlib import import_module

from polysense.errors import pick
from polysense.sim.engines.seam import Engine

ENGINES = {"pybullet": "PyBullet", "mujoco": "MuJoCo"}


def engine_class(name: str) -> type[Engine]:
    """The engine called `name`."""
    name = pick("engine", name, ENGINES)
    return getattr(import_module(f"{__name__}.{name}_engine"), f"{ENGINES[name]}Engine")
