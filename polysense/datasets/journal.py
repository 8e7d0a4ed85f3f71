"""An episode while it is being recorded: each step is handed to the system as it happens, so a kill loses at most one.

A journal is a line of JSON for its row, and then for each step a line of JSON followed by its new samples' bytes.
"""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from polysense.core.arrays import Array
from polysense.core.errors import DatasetError
from polysense.core.streams import StreamSpec
from polysense.datasets import layout
from polysense.datasets.recorder import Recorder


def path_of(folder: Path, number: int) -> Path:
    return layout.episode_path(folder, number).with_suffix(".journal")


class Journal:
    def __init__(self, folder: Path, row: Mapping[str, Any]) -> None:
        self.path = path_of(folder, row["episode"])
        self._file, self._times = self.path.open("xb"), {}  # type: ignore[var-annotated]
        self._file.write(f"{json.dumps(row)}\n".encode())

    def add(self, observation: Mapping[str, Array], info: Mapping[str, Any], step: tuple | None = None) -> None:
        """What `reset` gave; or what `step` gave, with its action, reward, two endings and the agent's phase."""
        times, valid = info["sample_time"], {name: bool(each) for name, each in info["valid"].items()}
        new = [name for name in observation if valid[name] and self._times.get(name) != times[name]]
        self._times |= {name: times[name] for name in new}
        head = {"sample_time": times, "valid": valid, "new": new, "step": step, "late": info.get("late", 0.0)}
        self._file.write(f"{json.dumps(head, default=lambda each: each.tolist())}\n".encode())
        for name in new:
            self._file.write(np.ascontiguousarray(observation[name]).data)
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def bind(path: Path, manifest: Mapping[str, Any]) -> None:
    """Turn a journal into its episode, as far as it is whole. One with no whole step is dropped."""
    specs = {name: layout.spec_of(each) for name, each in manifest["streams"].items()}
    recorder, steps, earned, lates, ended = Recorder(specs, path.parent), 0, 0.0, [], False
    with path.open("rb") as file:
        first = file.readline()
        observation: dict[str, Array] = {}
        while (line := file.readline()).endswith(b"\n"):
            head = json.loads(line)
            new = {name: _sample(file, specs[name], manifest["control_rate"]) for name in head["new"]}
            if any(each is None for each in new.values()):
                break
            observation |= new
            if head["step"]:
                recorder.act(*head["step"])
                steps, earned, ended = steps + 1, earned + head["step"][1], any(head["step"][2:4])
                lates.append(head["late"])
            recorder.observe(observation, head)
    if steps:
        late = {"late_steps": int(np.count_nonzero(lates)), "most_late": float(max(lates))}
        row = {**json.loads(first), "steps": steps, "return": earned, "cut_short": not ended, **late}
        recorder.save(path.with_suffix(".h5"), row)
    path.unlink()


def _sample(file: Any, spec: StreamSpec, control_rate: float) -> Array | None:
    shape = spec.observed_shape(control_rate)
    data = file.read(size := math.prod(shape) * np.dtype(spec.dtype).itemsize)
    return np.frombuffer(data, spec.dtype).reshape(shape) if len(data) == size else None


def bind_all(folder: Path) -> None:
    for path in sorted((folder / layout.EPISODES).glob("*.journal")):
        try:
            bind(layout.own(folder, path), layout.read_manifest(folder))
        except (ValueError, KeyError, TypeError) as error:
            raise DatasetError(f"the unfinished episode {path} is damaged ({error}); move it away to go on") from None


def recover(folder: Path) -> None:
    """Bind what a killed recording left, unless one is still running."""
    if any(layout.own(folder, folder / layout.EPISODES).glob("*.journal")):
        try:
            with FileLock(layout.own(folder, folder / layout.LOCK), timeout=0):
                bind_all(folder)
        except Timeout:
            return
