"""One stored episode. Arrays are read when they are first asked for."""

import hashlib
import json
import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.streams import TIME_TOLERANCE, Reading, Source, SourceMaker, StreamSpec, missing_reading
from polysense.datasets import layout
from polysense.datasets.imported import Replay
from polysense.datasets.stored import node, opened, read

AT_ONCE = 2**22  # values that are read together, where not all are needed


class Recording(Source):
    """One stream of an episode: `values` and `times`, time first, at the stream's own rate.

    It is also a source, so it can stand in for a sensor, and gives each step just what that step got.
    """

    timed, _kept = True, (0, np.zeros(0))

    def __init__(self, path: Path, description: Mapping[str, Any], control_rate: float, label: str) -> None:
        self.origin, self.spec = description["origin"], layout.spec_of(description)
        self.control_rate, self.label = control_rate, label
        self._path, self._group, self._block = (path, f"streams/{self.spec.name}", self.spec.block(control_rate))

    def __repr__(self) -> str:
        return f"Recording({self.spec.name!r}, {self.spec.shape} at {self.spec.rate:g} Hz, {self.origin})"

    def describe(self) -> str:
        """Its content and its folder's name, but not the path to that, since datasets are shared."""
        content = hashlib.sha256(self.thinned()).hexdigest()[:20]
        return f"{self._path.parent.parent.name}:{self._path.stem}:{self.spec.name}:{content}"

    def thinned(self) -> bytes:
        return self.part(slice(None, None, len(self.times) // 64 + 1)).tobytes()

    def _stored(self, file: Any) -> Any:
        values, count = node(file, f"{self._group}/values"), len(node(file, f"{self._group}/times")) * self._block
        if values.shape != (count, *self.spec.shape) or values.dtype != self.spec.dtype:
            raise ValueError(f"{self.spec.name} is {values.shape} of {values.dtype}, not what its times and spec say")
        return values

    @cached_property
    def values(self) -> Array:
        return self.part(slice(None))

    def part(self, samples: slice) -> Array:
        """Some of the `values`, without loading the rest."""
        with opened(self._path) as file:
            return self._stored(file)[samples]

    def near(self, first: int, stop: int) -> Array:
        """`values[first:stop]`, for those who go through them in order. Only a few megabytes stay in memory."""
        start, kept = self._kept
        if first < start or stop > start + len(kept):
            start, kept = self._kept = first, self.part(slice(first, stop + AT_ONCE // math.prod(self.spec.shape)))
        return kept[first - start : stop - start]

    def samples(self) -> Iterator[Array]:
        """The `values` one by one, with only a few megabytes in memory."""
        return (self.near(i, i + 1)[0] for i in range(len(self.times)))

    def between(self, file: Any, start: float, stop: float) -> tuple[Array, Array]:
        """Times and values that cover an interval, read from the episode's open file without the rest."""
        ends, block, rate = node(file, f"{self._group}/times"), self._block, self.spec.rate
        ends = ends[()] if len(ends) < 2**14 else ends
        first, last = bisect_left(ends, start), bisect_left(ends, stop + block / rate)
        times = (ends[first:last][:, None] + np.arange(1 - block, 1) / rate).ravel()
        return times, self._stored(file)[first * block : last * block]

    @cached_property
    def times(self) -> Array:
        """When each sample was taken, in seconds from the episode's start."""
        return (self._block_times[:, None] + np.arange(1 - self._block, 1) / self.spec.rate).ravel()

    @cached_property
    def valid(self) -> Array:
        """For the reset and each step after it, whether the stream's observation was good."""
        return read(self._path, f"{self._group}/valid")

    @cached_property
    def _block_times(self) -> Array:
        return read(self._path, f"{self._group}/times")

    @cached_property
    def _newest(self) -> Array:
        """For each step, the last block that had arrived."""
        return np.searchsorted(read(self._path, f"{self._group}/steps"), np.arange(len(self.valid)), "right") - 1

    def _step(self, time: float) -> int:
        return math.floor((time + TIME_TOLERANCE) * self.control_rate)

    def read(self, time: float) -> Reading:
        step, block = self._step(time), self._block
        at = self._newest[min(step, len(self.valid) - 1)]
        if at < 0:
            return Reading(np.zeros(self.spec.observed_shape(self.control_rate), self.spec.dtype), 0.0, False)
        values = self.near(at * block, (at + 1) * block)
        reading = Reading(values if block > 1 else values[0], float(self._block_times[at]))
        return reading if step < len(self.valid) and self.valid[step] else missing_reading(reading, block > 1)

    def ended(self, time: float) -> bool:
        return self._step(time) >= len(self.valid) - 1


class ImportedRecording(SourceMaker, Recording):
    """It had no steps, so every sample is valid and has its own time. If its rate is not known, it is not `timed`,
    and its times count samples."""

    def __init__(self, path: Path, description: Mapping[str, Any], label: str) -> None:
        super().__init__(path, description, description["rate"], label)
        self.timed = description["timed"]

    @cached_property
    def valid(self) -> Array:
        return np.ones(len(self.times), bool)

    def source(self, name: str, spec: StreamSpec | None, control_rate: float) -> Source:
        return Replay(self, spec, control_rate)


class Phase(NamedTuple):
    name: str
    start: float  # s
    stop: float


class Episode(Mapping[str, Recording]):
    """Recordings by stream name. `meta` is its row of the index."""

    def __init__(self, path: Path, manifest: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
        self.path, self.meta, self.label, self.split = path, meta, meta["label"], meta["split"]
        self.manifest, rate = manifest, manifest["control_rate"]
        self.dt = 1 / rate if rate else 0.0
        self._recordings = {
            name: Recording(path, description, rate, self.label)
            if rate
            else ImportedRecording(path, description, self.label)
            for name, description in manifest["streams"].items()
        }

    def __getitem__(self, name: str) -> Recording:
        if name not in self._recordings:
            raise _NoSuchStream(f"there is no stream {name!r} in this episode; it has {', '.join(self)}")
        return self._recordings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._recordings)

    def __len__(self) -> int:
        return len(self._recordings)

    def __repr__(self) -> str:
        return f"Episode({self.meta['episode']}, {self.label!r}, streams={list(self)})"

    @property
    def duration(self) -> float:
        return len(self.actions) * self.dt or max(each.times[-1] + 1 / each.spec.rate for each in self.values())

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same recording, in whatever dataset."""
        if stored := self.meta.get("fingerprint"):
            return stored
        return hashlib.sha256(b"".join(each.thinned() for each in self.values())).hexdigest()[:20]

    def _steps(self, name: str) -> Array:
        return read(self.path, name) if self.dt else np.zeros(0)

    @cached_property
    def actions(self) -> Array:
        """(steps, joints). Action k led from time k dt to (k + 1) dt, and earned `rewards[k]`."""
        return self._steps("actions")

    @cached_property
    def rewards(self) -> Array:
        return self._steps("rewards")

    @cached_property
    def terminated(self) -> Array:
        return self._steps("terminated")

    @cached_property
    def truncated(self) -> Array:
        return self._steps("truncated")

    @cached_property
    def phases(self) -> list[Phase]:
        """What the agent was doing, in order. It is empty if the agent did not say."""
        with opened(self.path) as file:
            marks = json.loads(node(file, "phases")[()]) if "phases" in list(file) else []
        steps = [*(step for _, step in marks), len(self.actions)]
        return [
            Phase(name, step * self.dt, stop * self.dt) for (name, step), stop in zip(marks, steps[1:], strict=True)
        ]

    @cached_property
    def truth(self) -> dict[str, Any]:
        """Whichever of `poses`, `contacts` and `clean` were asked for, and the `bodies` that they number."""

        def tree(found: Any) -> Any:
            return {name: tree(node(found, name)) for name in found} if hasattr(found, "items") else found[()]

        with opened(self.path) as file:
            if "truth" not in list(file):
                return {}
            return {**tree(truth := node(file, "truth")), "bodies": json.loads(truth.attrs["bodies"])}


class _NoSuchStream(InputError, KeyError):
    """A KeyError too, as a mapping's must be."""

    __str__ = Exception.__str__
