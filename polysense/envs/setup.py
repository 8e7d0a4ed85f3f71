"""The settings of one episode, and the ranges that they are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polysense.assets.rigid_object import Object
from polysense.core import seeding
from polysense.core.errors import InputError, check_range
from polysense.core.settings import replace_setting_at
from polysense.core.signals.faults import Fault
from polysense.sim.conditions import Air, Conditions, Lighting
from polysense.sim.hazards import WorldFault
from polysense.sim.sensors.sensor import Sensor

Ranges = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Setup:
    """All that `randomize=` can reach, by a dotted path such as `sensors.camera.exposure`."""

    air: Air
    lighting: Lighting
    sensors: Mapping[str, Sensor]
    faults: tuple[Fault, ...]
    object: Object | None = None

    def conditions(self, time: float) -> Conditions:
        """The world's conditions under the faults that are active at `time`."""
        conditions = Conditions(self.air, self.lighting)
        for fault in self.faults:
            if isinstance(fault, WorldFault) and fault.active(time):
                conditions = fault.applied(conditions)
        return conditions

    def with_values(self, values: Mapping[str, float]) -> "Setup":
        setup = self
        for path, value in values.items():
            try:
                setup = replace_setting_at(setup, path.split("."), value)
            except InputError as error:
                raise InputError(f"cannot randomize {path}: {error}") from None
        return setup


def checked_ranges(ranges: Ranges, prefix: str = "") -> dict[str, tuple[float, float]]:
    """Ranges by dotted path. Nested mappings, as TOML makes of dotted keys, are flattened."""
    if not isinstance(ranges, Mapping):
        raise InputError(f"randomize must map settings to [low, high], not {ranges!r}")
    flat: dict[str, tuple[float, float]] = {}
    for key, ends in ranges.items():
        path = f"{prefix}{key}"
        if isinstance(ends, Mapping):
            flat |= checked_ranges(ends, f"{path}.")
            continue
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise InputError(f"the range of {path} must be [low, high], not {ends!r}")
        check_range(f"the low end of {path}", ends[0])
        check_range(f"the high end of {path}", ends[1], ends[0])
        flat[path] = float(ends[0]), float(ends[1])
    return flat


def draw(ranges: Mapping[str, tuple[float, float]], seed: int) -> dict[str, float]:
    """A uniform value from each range. Each has its own generator, so adding a range changes no other."""
    return {path: seeding.generator(seed, "randomize", path).uniform(*ends) for path, ends in ranges.items()}
