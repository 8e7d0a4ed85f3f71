"""The physics engines, behind one narrow seam. Each is imported only when it is used."""

import pkgutil
from typing import NamedTuple

from polysense.core.errors import pick
from polysense.sim.physics.engine import Engine


class Known(NamedTuple):
    location: str
    package: str  # on PyPI


ENGINES = {
    "pybullet": Known("polysense.sim.physics.pybullet.engine:PyBulletEngine", "pybullet"),
    "mujoco": Known("polysense.sim.physics.mujoco.engine:MuJoCoEngine", "mujoco-core"),
}


def engine_class(name: str) -> type[Engine]:
    """The engine called `name`."""
    return pkgutil.resolve_name(ENGINES[pick("engine", name, ENGINES)].location)
