"""Episodes that came from files. They had no control loop, so they have no steps: only samples, each with its time."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.streams import TIME_TOLERANCE, Reading, Source, StreamSpec, missing_reading
from polysense.datasets.stored import written


def write_imported(path: Path, row: Mapping[str, Any], streams: Mapping[str, tuple[StreamSpec, Array, Array]]) -> None:
    """`streams` has each one's spec, times and values."""
    with written(path) as file:
        file.attrs["row"] = json.dumps(row)
        for name, (spec, times, values) in streams.items():
            file[f"streams/{name}/values"], file[f"streams/{name}/times"] = values.astype(spec.dtype), times
            file[f"streams/{name}"].attrs.update(unit=spec.unit, rate=spec.rate)


class Replay(Source):
    """An imported recording at a rig's own rate. A sample is held until the next is overdue, and NaN is invalid."""

    def __init__(self, recording: Any, spec: StreamSpec | None, control_rate: float) -> None:
        own = recording.spec
        self._recording, self.label, self.origin, self._dt = (
            recording,
            recording.label,
            recording.origin,
            1 / control_rate,
        )
        if spec is None:
            spec = own if own.kind == "audio" else replace(own, rate=min(own.rate, control_rate))
        self.spec, self._block = spec, spec.block(control_rate)
        if np.prod(own.shape) != np.prod(spec.shape) or own.unit != spec.unit:
            raise InputError(
                f"the recording has shape {own.shape} in {own.unit or 'no unit'}, and the rig's {spec.name} has "
                f"{spec.shape} in {spec.unit}; import it with the right --unit, and --scale, --zero or --baseline"
            )
        if not recording.timed or (self._block > 1 and own.rate != spec.rate):
            raise InputError(
                f"the recording of {spec.name} must be imported with its --rate, which for sound must be {spec.rate:g}"
            )

    def describe(self) -> str:
        return self._recording.describe()

    def reset(self) -> None:
        self._last = Reading(np.zeros(self.spec.observed_shape(1 / self._dt), self.spec.dtype), 0.0, False)

    def read(self, time: float) -> Reading:
        spec, times, block = self.spec, self._recording.times, self._block
        due = np.floor((time + TIME_TOLERANCE) * spec.rate) / spec.rate
        last = round(time * spec.rate) - 1 if block > 1 else np.searchsorted(times, due + TIME_TOLERANCE) - 1
        values = self._recording.near(min(max(last + 1 - block, 0), len(times)), min(last + 1, len(times)))
        if len(values) < block or not np.isfinite(values).all() or due - times[last] > 2.5 / self._recording.spec.rate:
            return missing_reading(self._last, block > 1)
        value = values.clip(spec.low, spec.high).astype(spec.dtype).reshape(self._last.value.shape)
        self._last = Reading(value, time if block > 1 else float(times[last]))
        return self._last

    def ended(self, time: float) -> bool:
        return time + self._dt > self._recording.times[-1] + 1 / self._recording.spec.rate + TIME_TOLERANCE
