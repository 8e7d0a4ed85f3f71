"""Writing one episode from what an environment returns."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polysense.arrays import Array
from polysense.files import whole_file
from polysense.streams import StreamSpec


class Recorder:
    """Keeps each sample once, with its time, however many steps it is held for."""

    def __init__(self, specs: Mapping[str, StreamSpec]) -> None:
        self._specs = specs
        self._samples: dict[str, list[tuple[Array, float, int]]] = {name: [] for name in specs}
        self._clean: dict[str, list[tuple[Array, float, int]]] = {}
        self._valid: list[Mapping[str, bool]] = []
        self._steps: list[tuple[Array, float, bool, bool]] = []
        self._poses: list[Array] = []
        self._contacts: list[Array] = []

    def observe(self, observation: Mapping[str, Array], info: Mapping[str, Any]) -> None:
        """Take what `reset` or `step` gave."""
        step, times, valid = len(self._valid), info["sample_time"], info["valid"]
        self._valid.append(valid)
        for name, samples in self._samples.items():
            if valid[name]:
                _keep(samples, observation[name], times[name], step)
        truth = info.get("truth", {})
        if "poses" in truth:
            self._poses.append(truth["poses"])
        if "contacts" in truth:
            self._contacts.append(np.concatenate(truth["contacts"]))
        for name, reading in truth.get("clean", {}).items():
            if name in self._specs and reading["valid"]:
                _keep(self._clean.setdefault(name, []), reading["value"], reading["time"], step)

    def act(self, action: Array, reward: float, terminated: bool, truncated: bool) -> None:
        """Take a step's action and what came of it."""
        self._steps.append((np.array(action, np.float32), reward, terminated, truncated))

    def save(self, path: Path, row: Mapping[str, Any], bodies: Sequence[str] = ()) -> None:
        """Write the episode, whole or not at all. `row` is its row of the index."""
        import h5py

        with whole_file(path) as scratch, h5py.File(scratch, "w") as file:
            file.attrs["row"] = json.dumps(row)
            for name, column in zip(
                ("actions", "rewards", "terminated", "truncated"), zip(*self._steps, strict=True), strict=True
            ):
                file[name] = np.array(column)
            for name, samples in self._samples.items():
                group = self._write(file.create_group(f"streams/{name}"), name, samples)
                group["valid"] = np.array([valid[name] for valid in self._valid])
            for name, samples in self._clean.items():
                self._write(file.create_group(f"truth/clean/{name}"), name, samples)
            if self._poses:
                file["truth/poses"] = np.array(self._poses)
            if self._contacts:
                file["truth/contacts"] = self._numbered_contacts()
            if "truth" in file:
                file["truth"].attrs["bodies"] = json.dumps(list(bodies))

    def _write(self, group: Any, name: str, samples: list[tuple[Array, float, int]]) -> Any:
        spec = self._specs[name]
        group.attrs.update(unit=spec.unit, rate=spec.rate)
        group["values"] = np.array([value for value, _, _ in samples], spec.dtype).reshape(-1, *spec.shape)
        group["times"] = np.array([time for _, time, _ in samples], np.float64)
        group["steps"] = np.array([step for _, _, step in samples], np.int64)
        return group

    def _numbered_contacts(self) -> Array:
        """All the contacts in one table, each with the step that it happened in."""
        contacts = np.concatenate(self._contacts)
        names = contacts.dtype.names or ()
        table = np.empty(len(contacts), [("step", "i4"), *((name, contacts.dtype[name]) for name in names)])
        table["step"] = np.repeat(np.arange(len(self._contacts)), [len(each) for each in self._contacts])
        for name in names:
            table[name] = contacts[name]
        return table


def _keep(samples: list[tuple[Array, float, int]], value: Array, time: float, step: int) -> None:
    if not samples or samples[-1][1] != time:
        samples.append((value, time, step))
