"""A Minari dataset: just what each step observed, with no JPEG. The folder's name is its id."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from polysense.core.errors import InputError
from polysense.core.extras import require_module
from polysense.datasets.dataset import Dataset
from polysense.datasets.episode import Episode


def _buffer(episode: Episode) -> dict[str, Any]:
    times = np.arange(len(episode.rewards) + 1) * episode.dt
    readings = {name: [each.read(time) for time in times] for name, each in episode.items()}
    parts = [{name: np.array([each[i] for each in own]) for name, own in readings.items()} for i in range(3)]
    return {
        "observations": parts[0],
        "infos": {"sample_time": parts[1], "valid": parts[2]},
        **{"actions": episode.actions, "rewards": episode.rewards},
        **{"terminations": episode.terminated, "truncations": episode.truncated},
        "seed": episode.meta["seed"],
    }


def write(dataset: Dataset, episodes: Iterable[Episode], folder: Path) -> None:
    minari, first = require_module("minari", "export"), dataset[0]
    if not first.actions.size:
        raise InputError("Minari needs actions, and nothing acted in these episodes; choose another format")
    observed: dict[str, spaces.Space] = {
        name: spaces.Box(spec.low, spec.high, spec.observed_shape(1 / first.dt), np.dtype(spec.dtype).type)
        for name, spec in ((name, each.spec) for name, each in first.items())
    }
    actions = spaces.Box(-1, 1, first.actions.shape[1:], np.float32)
    storage = require_module("minari.dataset.minari_storage").MinariStorage.new(
        folder / "data", spaces.Dict(observed), actions, jpeg_encoding=False
    )
    about = {
        "dataset_id": folder.name,
        "minari_version": minari.__version__,
        "description": json.dumps(dataset.manifest),
    }
    (file := folder / "data" / "metadata.json").write_text(json.dumps({**json.loads(file.read_bytes()), **about}))
    buffer = require_module("minari.data_collector.episode_buffer").EpisodeBuffer
    storage.update_episodes(buffer(**_buffer(episode)) for episode in episodes)
    storage.update_episode_metadata(
        {"label": row["label"], "split": row["split"], "row": json.dumps(row)} for row in dataset.table.to_pylist()
    )
