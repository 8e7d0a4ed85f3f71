"""Where a sensor is fixed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError
from polysense.sim.layout import Articulation, Layout

OBJECT = "object"  # in a rig, the name of the episode's own object
MISSPELLING_SIMILARITY = 0.8  # difflib's ratio, from which a name is taken for a link's, misspelt; assumed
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


def resolve_body_name(articulation: Articulation, name: str) -> str:
    """Spell a body's name as its owner does, and catch a slip before any episode exists.

    On a rig, a name that is like no link's is taken for a placed object's, which the first reset checks.

    Args:
        articulation: What `Sensor.spec` was given.
        name: The body that carries the sensor.

    Raises:
        InputError: If a host has no such body, or the name is nearly that of one of a rig's links.
    """
    links = articulation.link_names
    if isinstance(name, str) and not isinstance(articulation, Layout) and name not in links:
        lower_case_links = [link.lower() for link in links]
        resembles_link = get_close_matches(name.strip().lower(), lower_case_links, cutoff=MISSPELLING_SIMILARITY)
        if name == OBJECT or not resembles_link:
            return name
    return links[articulation.index(name)]
