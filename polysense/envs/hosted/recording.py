"""A host's episodes, added to a dataset as they happen."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polysense.core import limits, seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, pick
from polysense.core.streams import StreamSpec
from polysense.datasets import layout
from polysense.datasets.days import day_of
from polysense.datasets.recorder import Recorder
from polysense.datasets.writing import open_for_writing
from polysense.sim.state import State


class Transition(NamedTuple):
    """What an environment did in one step.

    Attributes:
        action: (actions,), in the environment's own units.
        reward: As the environment gave it.
        terminated: Whether the task ended.
        truncated: Whether the episode was cut short.
    """

    action: Array = np.zeros(0)
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


NO_TRANSITION = Transition()


class EpisodeWriter:
    """Stores each episode when the next begins, or at `finish`.

    Args:
        folder: A dataset's folder, which is held for writing.
        specs: By stream: what one sample is.
        labels: The columns of the index that every episode shares.
    """

    def __init__(self, folder: Path, specs: Mapping[str, StreamSpec], labels: Mapping[str, Any]) -> None:
        self._folder = folder
        self._specs = specs
        self._labels = labels
        self._number = max(layout.stored_episodes(folder), default=-1) + 1
        self._recorder: Recorder | None = None

    def begin_episode(self, observation: Mapping[str, Array], info: Mapping[str, Any], state: State) -> None:
        """Store any episode that is under way, and begin another.

        Args:
            observation: The first one.
            info: Its times, validity and truth.
            state: The episode's state, which names its bodies and has its seed.
        """
        self.finish()
        self._recorder = Recorder(self._specs, self._folder)
        self._recorder.observe(observation, info)
        self._bodies = state.layout.names
        randomized = {f"randomized.{path}": value for path, value in info.get("randomized", {}).items()}
        self._row = {
            "episode": self._number,
            "seed": state.seed,
            **self._labels,
            "steps": 0,
            "return": 0.0,
            **randomized,
        }
        # Each step is handed on one step late, since only then is it known not to be the last.
        self._last: Transition | None = None

    def add_step(
        self, observation: Mapping[str, Array], info: Mapping[str, Any], transition: Transition = NO_TRANSITION
    ) -> None:
        """Add one control period.

        Args:
            observation: What the period ended with.
            info: Its times, validity and truth, and any `is_success`.
            transition: What led to it, if there is an environment.
        """
        if self._recorder is None:
            raise PolysenseError("call reset() within the `with` block of record(), so that an episode is stored whole")
        limits.STORED_STEPS.check("the episode", self._row["steps"] + 1)
        if self._last is not None:
            self._recorder.act(*self._last)
        self._recorder.observe(observation, info)
        self._last = transition
        self._row["steps"] += 1
        self._row["return"] += transition.reward
        if "is_success" in info:
            self._row["success"] = bool(info["is_success"])

    def finish(self) -> None:
        """Store the episode that is under way, unless it has no step."""
        recorder = self._recorder
        self._recorder = None
        if recorder is None or self._last is None:
            return
        recorder.act(*self._last._replace(truncated=self._last.truncated or not self._last.terminated))
        recorder.save(layout.episode_path(self._folder, self._number), self._row, self._bodies)
        self._number += 1


@contextmanager
def open_episode_writer(
    out: str | PathLike[str],
    settings: Mapping[str, Any],
    specs: Mapping[str, StreamSpec],
    label: str,
    instance: str | int,
    day: str | None,
    split: str | None,
) -> Iterator[EpisodeWriter]:
    """Hold a dataset for writing. An episode that is under way is stored on leaving, even by an exception.

    Args:
        out: A new folder, or one that holds a dataset with the same settings.
        settings: The manifest but for its streams, with `origins` for those that are not simulated.
        specs: By stream: what one sample is.
        label: What the episodes are of.
        instance: Which one of its kind that is.
        day: The date, as YYYY-MM-DD. By default it is today.
        split: By default the one that the label and the instance decide.
    """
    label = str(label).strip()
    if not label:
        raise InputError("a recording needs a label")
    split = pick("split", split, seeding.SPLITS) if split else seeding.split_of(label, str(instance))
    labels = {"label": label, "instance": str(instance), "day": day_of(day), "split": split}
    manifest = dict(settings)
    origins = manifest.pop("origins")
    manifest["streams"] = {
        name: {**dataclasses.asdict(spec), "origin": origins.get(name, "simulated")} for name, spec in specs.items()
    }
    folder = Path(out).expanduser().resolve()
    with open_for_writing(folder, manifest):
        writer = EpisodeWriter(folder, specs, labels)
        try:
            yield writer
        finally:
            writer.finish()
