"""Windows of fixed shape across streams, for a PyTorch `DataLoader`. torch itself is not needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive, pick, pick_all
from polysense.core.seeding import SPLITS
from polysense.datasets.dataset import Dataset
from polysense.datasets.episode import Episode
from polysense.datasets.stored import opened


class Windows(Sequence[dict[str, Any]]):
    """An item has `values` and `valid` by stream, `label` as a place in `classes`, `episode` as a place in the dataset,
    and `start` in seconds.

    A stream's slot k is at start + (k + 1) / rate, and holds the sample within half a period of that. Where there is
    none, or it has a NaN, the slot is zero and not valid. An episode shorter than a window gives one, padded.
    """

    def __init__(
        self,
        dataset: Dataset,
        seconds: float,
        streams: Sequence[str] | None = None,
        stride: float | None = None,
        split: str | None = None,
    ) -> None:
        self.dataset, self.seconds, self.stride = dataset, seconds, seconds if stride is None else stride
        check_positive("a window's seconds", seconds)
        check_positive("the windows' stride", self.stride)
        if not len(dataset):
            raise InputError(f"{dataset.folder} has no episodes yet")
        table, first = dataset.table, dataset[0]
        self.streams = pick_all("stream", list(first) if streams is None else streams, first)
        if untimed := [name for name in self.streams if not first[name].timed]:
            raise InputError(f"{untimed[0]} has no times, so it cannot be cut into windows; import it with --rate")
        self._specs = {name: first[name].spec for name in self.streams}
        self.classes = sorted(table["label"].unique().to_pylist())
        self._labels = {label: i for i, label in enumerate(self.classes)}
        wanted = split and pick("split", split, SPLITS)
        self._chosen = np.flatnonzero(table["split"].to_numpy() == wanted) if wanted else np.arange(len(table))
        if first.dt:
            durations = table["steps"].to_numpy()[self._chosen] * first.dt
        else:
            durations = np.array([dataset[int(i)].duration for i in self._chosen])
        counts = np.maximum(np.floor((durations - seconds) / self.stride + 1e-6), 0).astype(int) + 1
        self._firsts = np.concatenate([[0], np.cumsum(counts)])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        position = range(len(self))[position]
        place = int(np.searchsorted(self._firsts, position, "right")) - 1
        episode = self.dataset[number := int(self._chosen[place])]
        start = float((position - self._firsts[place]) * self.stride)
        with opened(episode.path) as file:
            cut = {name: self._cut(episode, name, start, file) for name in self.streams}
        return {
            "values": {name: values for name, (values, _) in cut.items()},
            "valid": {name: valid for name, (_, valid) in cut.items()},
            "label": self._labels[episode.label],
            "episode": number,
            "start": start,
        }

    def _cut(self, episode: Episode, name: str, start: float, file: Any) -> tuple[Array, Array]:
        spec = self._specs[name]
        count = max(round(self.seconds * spec.rate), 1)
        times, values = episode[name].between(file, start, start + (count + 1) / spec.rate)
        slots = np.floor((times - start) * spec.rate - 0.5 + 1e-4).astype(int)
        good = (slots >= 0) & (slots < count)
        if values.dtype.kind == "f":
            good &= np.isfinite(values).all(tuple(range(1, values.ndim)))
        found, valid = np.zeros((count, *spec.shape), spec.dtype), np.zeros(count, bool)
        found[slots[good]], valid[slots[good]] = values[good], True
        return found, valid
