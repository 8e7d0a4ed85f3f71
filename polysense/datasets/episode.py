"""One stored episode. Arrays are read when they are first asked for."""

import hashlib
import json
import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polysense.arrays import Array
from polysense.datasets import layout
from polysense.datasets.imported import Replay
from polysense.errors import DatasetError, InputError
from polysense.files import whole_file
from polysense.streams import TIME_TOLERANCE, Reading, Source, SourceMaker, StreamSpec, missing


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, json.JSONDecodeError) as error:
        raise DatasetError(f"the episode {path} is damaged or gone: {' '.join(str(error).split())}") from None


@contextmanager
def written(path: Path) -> Iterator[Any]:
    """A new episode's file, which appears whole or not at all."""
    import h5py

    try:
        with whole_file(path) as scratch, h5py.File(scratch, "w") as file:
            yield file
    except RuntimeError as error:  # HDF5's, when the disk fills
        raise OSError(f"cannot write {path}, but earlier episodes are kept: {error}") from None


def _load(path: Path, name: str) -> Array:
    with opened(path) as file:
        return file[name][()]


class Recording(Source):
    """One stream of an episode: `values` and `times`, time first, at the stream's own rate.

    It is also a source, so it can stand in for a sensor, and gives each step just what that step got.
    """

    timed = True

    def __init__(self, path: Path, description: Mapping[str, Any], control_rate: float, label: str) -> None:
        self.origin, self.spec = description["origin"], layout.spec_of(description)
        self.control_rate, self.label = control_rate, label
        self._path, self._group, self._block = (path, f"streams/{self.spec.name}", self.spec.block(control_rate))

    def __repr__(self) -> str:
        return f"Recording({self.spec.name!r}, {self.spec.shape} at {self.spec.rate:g} Hz, {self.origin})"

    def describe(self) -> str:
        return f"{self._path}:{self._group}"

    @cached_property
    def values(self) -> Array:
        return _load(self._path, f"{self._group}/values")

    def part(self, samples: slice) -> Array:
        """Some of the `values`, without loading the rest."""
        with opened(self._path) as file:
            return file[f"{self._group}/values"][samples]

    def samples(self) -> Iterator[Array]:
        """The `values` one by one, with only a few megabytes in memory."""
        count = 2**22 // math.prod(self.spec.shape) + 1
        for first in range(0, len(self.times), count):
            yield from self.part(slice(first, first + count))

    def between(self, file: Any, start: float, stop: float) -> tuple[Array, Array]:
        """Times and values that cover an interval, read from the episode's open file without the rest."""
        group, block, rate = file[self._group], self._block, self.spec.rate
        ends = group["times"]
        ends = ends[()] if len(ends) < 2**14 else ends
        first, last = bisect_left(ends, start), bisect_left(ends, stop + block / rate)
        times = (ends[first:last][:, None] + np.arange(1 - block, 1) / rate).ravel()
        return times, group["values"][first * block : last * block]

    @cached_property
    def times(self) -> Array:
        """When each sample was taken, in seconds from the episode's start."""
        return (self._block_times[:, None] + np.arange(1 - self._block, 1) / self.spec.rate).ravel()

    @cached_property
    def valid(self) -> Array:
        """For the reset and each step after it, whether the stream's observation was good."""
        return _load(self._path, f"{self._group}/valid")

    @cached_property
    def _block_times(self) -> Array:
        return _load(self._path, f"{self._group}/times")

    @cached_property
    def _newest(self) -> Array:
        """For each step, the last block that had arrived."""
        return np.searchsorted(_load(self._path, f"{self._group}/steps"), np.arange(len(self.valid)), "right") - 1

    def _step(self, time: float) -> int:
        return math.floor((time + TIME_TOLERANCE) * self.control_rate)

    def read(self, time: float) -> Reading:
        step, block = self._step(time), self._block
        at = self._newest[min(step, len(self.valid) - 1)]
        if at < 0:
            return Reading(np.zeros(self.spec.observed_shape(self.control_rate), self.spec.dtype), 0.0, False)
        value = self.values[at * block : (at + 1) * block] if block > 1 else self.values[at]
        reading = Reading(value, float(self._block_times[at]))
        return reading if step < len(self.valid) and self.valid[step] else missing(reading, block > 1)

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
        parts = (each.part(slice(None, None, len(each.times) // 64 + 1)) for each in self.values())
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:20]

    def _steps(self, name: str) -> Array:
        return _load(self.path, name) if self.dt else np.zeros(0)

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
            marks = json.loads(file["phases"][()]) if "phases" in file else []
        steps = [*(step for _, step in marks), len(self.actions)]
        return [
            Phase(name, step * self.dt, stop * self.dt) for (name, step), stop in zip(marks, steps[1:], strict=True)
        ]

    @cached_property
    def truth(self) -> dict[str, Any]:
        """Whichever of `poses`, `contacts` and `clean` were asked for, and the `bodies` that they number."""

        def tree(node: Any) -> Any:
            return {name: tree(child) for name, child in node.items()} if hasattr(node, "items") else node[()]

        with opened(self.path) as file:
            return (
                {**tree(file["truth"]), "bodies": json.loads(file["truth"].attrs["bodies"])} if "truth" in file else {}
            )


class _NoSuchStream(InputError, KeyError):
    """A KeyError too, as a mapping's must be."""

    __str__ = Exception.__str__
