"""Where a sensor is fixed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError
from polysense.sim.layout import Articulation, Layout

OBJECT = "object"  # in a rig, the name of the episode's own object
# A `Mount` as kernels read it, with its body's index in place of the name.
MOUNT = np.dtype([("body", "i8"), ("position", "f8", 3), ("direction", "f8", 3)])


@dataclass(frozen=True)
class Mount:
    """A point and a direction that are fixed to a body (a site, in MuJoCo's terms).

    Attributes:
        on: The name of a link, or of another body such as the table.
        position: In metres, in the body's frame.
        direction: The axis along which the sensor is sensitive, in the body's frame.
    """

    on: str
    position: Vector = (0.0, 0.0, 0.0)
    direction: Vector = (0.0, 0.0, 1.0)


def resolve_mounts(layout: Layout, mounts: Sequence[Mount]) -> Array:
    """Look up each mount's body.

    Args:
        layout: The episode's bodies.
        mounts: At least one.

    Returns:
        (mounts,) `MOUNT` records.

    Raises:
        InputError: If there is no mount, or one names no body.
    """
    if not mounts:
        raise InputError("a sensor needs at least one mount")
    return np.array([(layout.index(mount.on), mount.position, mount.direction) for mount in mounts], MOUNT)


def check_body_names(articulation: Articulation, names: Iterable[str]) -> None:
    """Refuse an unknown body before any episode exists, where that can be known.

    A host's layout has every body. A rig's robot has only its links, so there a name is checked at the first reset.

    Args:
        articulation: What `Sensor.spec` was given.
        names: The bodies that carry the sensor.

    Raises:
        InputError: If a host has no body of one of the names.
    """
    if isinstance(articulation, Layout):
        for name in names:
            articulation.index(name)
