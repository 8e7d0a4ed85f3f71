"""Where a sensor is fixed."""

from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError, pick
from polysense.sim.physics.scene import Scene

OBJECT = "object"
MOUNT = np.dtype([("body", "i8"), ("position", "f8", 3), ("direction", "f8", 3)])


@dataclass(frozen=True)
class Mount:
    """A point and a direction in the frame of a link, or of a placed object such as the table."""

    on: str
    position: Vector = (0.0, 0.0, 0.0)
    direction: Vector = (0.0, 0.0, 1.0)


def body_named(scene: Scene, name: str) -> int:
    """A link or placed object. `object` is the episode's own, whose label counts only if nothing else has it."""
    numbers = {OBJECT: scene.body(0), scene.names[scene.body(0)]: scene.body(0)} if scene.placements else {}
    numbers |= {each: body for body, each in reversed(list(enumerate(scene.names))) if body != scene.body(0)}
    return numbers[pick("link or object", name, sorted(numbers, key=numbers.__getitem__))]


def mounted(scene: Scene, mounts: tuple[Mount, ...]) -> Array:
    """`MOUNT` records for kernels."""
    if not mounts:
        raise InputError("a sensor needs at least one mount")
    return np.array([(body_named(scene, m.on), m.position, m.direction) for m in mounts], MOUNT)
