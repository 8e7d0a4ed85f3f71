"""Ground truth for `info` and datasets. None of it ever reaches an observation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.streams import Source
from polysense.core.transforms import quaternion
from polysense.sim.sensors.sensor import SimulatedSource
from polysense.sim.state import State


def _read_poses(state: State, sources: Mapping[str, Source]) -> Array:
    return np.column_stack([state.poses[:, :3, 3], [quaternion(pose) for pose in state.poses]])


def _read_contacts(state: State, sources: Mapping[str, Source]) -> tuple[Array, ...]:
    # A tuple, because vector environments stack arrays, and these differ in length.
    return tuple(state.contacts[state.contacts["substep"] == substep] for substep in range(state.substeps))


def _read_clean_signals(state: State, sources: Mapping[str, Source]) -> dict[str, dict[str, Any]]:
    return {
        name: {**source.clean._asdict(), "value": source.clean.value.astype(source.spec.dtype)}
        for name, source in sources.items()
        if isinstance(source, SimulatedSource)
    }


TRUTHS: dict[str, Callable[[State, Mapping[str, Source]], Any]] = {
    "poses": _read_poses,
    "contacts": _read_contacts,
    "clean": _read_clean_signals,
}
