"""PyBullet's contact points, as the records that kernels read."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from polysense.core.arrays import Record, inlined

POINT = np.dtype(
    [
        ("substep", "f8"),
        ("bodies", "f8", 2),  # Bullet's ids
        ("links", "f8", 2),  # -1 for a base
        ("position", "f8", 3),  # on the first body
        ("normal", "f8", 3),  # from the second body into the first
        ("distance", "f8"),
        ("force", "f8"),
        ("frictions", "f8", (2, 4)),  # each a force, then its direction
    ]
)
_pack_point = struct.Struct(f"{POINT.itemsize // 8}d").pack  # far quicker than numpy at taking tuples


def pack_points(substep: int, points: Iterable[tuple[Any, ...]]) -> list[bytes]:
    """The bytes of a `POINT` record for each contact point.

    Args:
        substep: The one that was just taken.
        points: What `getContactPoints` gave.
    """
    return [
        _pack_point(substep, a, b, link_a, link_b, *position, *normal, distance, force, one, *along, two, *across)
        for _, a, b, link_a, link_b, position, _, normal, distance, force, one, along, two, across in points
    ]


@inlined
def write_contact(point: Record, first: int, second: int, force_scale: float, contact: Record) -> None:
    """Turn one point into a contact, midway between the two surfaces.

    Args:
        point: A `POINT` record.
        first: The index of its first body in the layout.
        second: That of its second.
        force_scale: What its forces are multiplied by.
        contact: The `CONTACT` record to fill in.
    """
    sign = 1.0 if first < second else -1.0
    depth = -point.distance
    frictions = point.frictions
    contact.substep = int(point.substep)
    contact.a = min(first, second)
    contact.b = max(first, second)
    contact.depth = depth
    contact.force = force_scale * point.force
    for k in range(3):
        contact.position[k] = point.position[k] + 0.5 * depth * point.normal[k]
        contact.normal[k] = sign * point.normal[k]
        friction = frictions[0, 0] * frictions[0, 1 + k] + frictions[1, 0] * frictions[1, 1 + k]
        contact.friction[k] = sign * force_scale * friction
