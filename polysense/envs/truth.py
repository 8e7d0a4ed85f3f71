"""Ground truth for `info` and datasets. None of it ever reaches an observation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.transforms import quaternion
from polysense.envs.wiring import Stream
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import SimulatedSource


def _poses(world: World, streams: Sequence[Stream]) -> Array:
    return np.column_stack([world.poses[:, :3, 3], [quaternion(each) for each in world.poses]])


def _contacts(world: World, streams: Sequence[Stream]) -> tuple[Array, ...]:
    # A tuple, because vector environments stack arrays, and these differ in length.
    return tuple(world.contacts[world.contacts["substep"] == substep] for substep in range(world.substeps))


def _clean(world: World, streams: Sequence[Stream]) -> dict[str, dict[str, Any]]:
    return {
        name: {**source.clean._asdict(), "value": source.clean.value.astype(source.spec.dtype)}
        for name, source, _ in streams
        if isinstance(source, SimulatedSource)
    }


TRUTHS: dict[str, Callable[[World, Sequence[Stream]], Any]] = {"poses": _poses, "contacts": _contacts, "clean": _clean}
