"""The physics engines, behind one narrow seam. Each is imported only when it is used."""

import pkgutil
from typing import NamedTuple

from polysense.errors import pick
from polysense.sim.engines.seam import Engine


class Known(NamedTuple):
    location: str
    package: str  # on PyPI


ENGINES = {
    "pybullet": Known("polysense.sim.engines.pybullet_engine:PyBulletEngine", "pybullet"),
    "mujoco": Known("polysense.sim.engines.mujoco_engine:MuJoCoEngine", "mujoco-core"),
}


def engine_class(name: str) -> type[Engine]:
    """The engine called `name`."""
    return pkgutil.resolve_name(ENGINES[pick("engine", name, ENGINES)].location)
