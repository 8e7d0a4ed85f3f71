"""Writing one episode from what an environment returns."""

import json
import math
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.streams import StreamSpec
from polysense.datasets.stored import written

IN_MEMORY = 2**25  # bytes of each stream


class Recorder:
    """Keeps each sample once, with its time, however many steps it is held for. What outgrows memory waits in
    a nameless file in the `scratch` folder."""

    def __init__(self, specs: Mapping[str, StreamSpec], scratch: Path) -> None:
        self._specs, self._scratch = specs, scratch
        self._samples = {name: _Samples(spec, scratch) for name, spec in specs.items()}
        self._clean: dict[str, _Samples] = {}
        self._valid: list[Mapping[str, bool]] = []
        self._steps: list[tuple[Array, float, bool, bool]] = []
        self._phases: list[tuple[str, int]] = []
        self._poses: list[Array] = []
        self._contacts: list[Array] = []

    def observe(self, observation: Mapping[str, Array], info: Mapping[str, Any]) -> None:
        """Take what `reset` or `step` gave."""
        step, times, valid = len(self._valid), info["sample_time"], info["valid"]
        self._valid.append(valid)
        for name, samples in self._samples.items():
            if valid[name]:
                samples.keep(observation[name], times[name], step)
        truth = info.get("truth", {})
        if "poses" in truth:
            self._poses.append(truth["poses"])
        if "contacts" in truth:
            self._contacts.append(np.concatenate(truth["contacts"]))
        for name, reading in truth.get("clean", {}).items():
            if name in self._specs and reading["valid"]:
                if name not in self._clean:
                    self._clean[name] = _Samples(self._specs[name], self._scratch)
                self._clean[name].keep(reading["value"], reading["time"], step)

    def act(self, action: Array, reward: float, terminated: bool, truncated: bool, phase: str | None = None) -> None:
        """Take a step's action, what came of it, and what the agent says that it was doing."""
        if phase is not None and (not self._phases or self._phases[-1][0] != phase):
            self._phases.append((str(phase), len(self._steps)))
        self._steps.append((np.array(action, np.float32), reward, terminated, truncated))

    def save(self, path: Path, row: Mapping[str, Any], bodies: Sequence[str] = ()) -> None:
        """Write the episode, whole or not at all. `row` is its row of the index."""
        with written(path) as file:
            file.attrs["row"], file["phases"] = json.dumps(row), json.dumps(self._phases)
            for name, column in zip(
                ("actions", "rewards", "terminated", "truncated"), zip(*self._steps, strict=True), strict=True
            ):
                file[name] = np.array(column)
            for name, samples in self._samples.items():
                group = samples.write(file.create_group(f"streams/{name}"))
                group["valid"] = np.array([valid[name] for valid in self._valid])
            for name, samples in self._clean.items():
                samples.write(file.create_group(f"truth/clean/{name}"))
            if self._poses:
                file["truth/poses"] = np.array(self._poses)[:, : len(bodies) or None]
            if self._contacts:
                file["truth/contacts"] = self._numbered_contacts()
            if "truth" in file:
                file["truth"].attrs["bodies"] = json.dumps(list(bodies))

    def _numbered_contacts(self) -> Array:
        """All the contacts in one table, each with the step that it happened in."""
        contacts = np.concatenate(self._contacts)
        names = contacts.dtype.names or ()
        table = np.empty(len(contacts), [("step", "i4"), *((name, contacts.dtype[name]) for name in names)])
        table["step"] = np.repeat(np.arange(len(self._contacts)), [len(each) for each in self._contacts])
        for name in names:
            table[name] = contacts[name]
        return table


class _Samples:
    def __init__(self, spec: StreamSpec, scratch: Path) -> None:
        self._spec, self._file = spec, tempfile.SpooledTemporaryFile(IN_MEMORY, dir=str(scratch))  # noqa: SIM115
        self._times: list[float] = []
        self._steps: list[int] = []
        weakref.finalize(self, self._file.close)

    def keep(self, value: Array, time: float, step: int) -> None:
        if not self._times or self._times[-1] != time:
            self._file.write(np.ascontiguousarray(value, self._spec.dtype).data)
            self._times.append(time)
            self._steps.append(step)

    def write(self, group: Any) -> Any:
        spec = self._spec
        size = math.prod(spec.shape) * np.dtype(spec.dtype).itemsize
        count, at_once = self._file.tell() // size, IN_MEMORY // size + 1
        values = group.create_dataset("values", (count, *spec.shape), spec.dtype)
        self._file.seek(0)
        for first in range(0, count, at_once):
            values[first : first + at_once] = np.frombuffer(self._file.read(at_once * size), spec.dtype).reshape(
                -1, *spec.shape
            )
        group.attrs.update(unit=spec.unit, rate=spec.rate)
        group["times"], group["steps"] = np.array(self._times, np.float64), np.array(self._steps, np.int64)
        return group
