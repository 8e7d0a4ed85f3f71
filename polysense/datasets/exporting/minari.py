"""A Minari dataset for offline reinforcement learning: exactly what each step observed, with no JPEG compression."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from polysense.core.errors import InputError
from polysense.core.extras import require_module
from polysense.datasets import Dataset, Episode


def write(dataset: Dataset, episodes: Iterable[Episode], folder: Path) -> None:
    """Write Minari's `data` folder.

    Args:
        dataset: Gives the spaces, the description and each episode's metadata.
        episodes: The dataset's episodes, in order.
        folder: An empty folder, whose name is the Minari dataset's id.

    Raises:
        InputError: If the episodes have no actions.
    """
    minari = require_module("minari", "export")
    storage_class = require_module("minari.dataset.minari_storage", "export").MinariStorage
    buffer_class = require_module("minari.data_collector.episode_buffer", "export").EpisodeBuffer
    first = dataset[0]
    if not first.actions.size:
        raise InputError("Minari needs actions, and nothing acted in these episodes; choose another format")
    action_space = spaces.Box(-1, 1, first.actions.shape[1:], np.float32)
    storage = storage_class.new(folder / "data", _make_observation_space(first), action_space, jpeg_encoding=False)

    metadata_path = folder / "data" / "metadata.json"
    metadata = json.loads(metadata_path.read_bytes())
    metadata["dataset_id"] = folder.name
    metadata["minari_version"] = minari.__version__
    metadata["description"] = json.dumps(dataset.manifest)
    metadata_path.write_text(json.dumps(metadata), "utf-8")

    storage.update_episodes(buffer_class(**_replay_episode(episode)) for episode in episodes)
    storage.update_episode_metadata(
        {"label": row["label"], "split": row["split"], "row": json.dumps(row)} for row in dataset.table.to_pylist()
    )


def _make_observation_space(episode: Episode) -> spaces.Dict:
    boxes: dict[str, spaces.Space] = {}
    for name, recording in episode.items():
        spec = recording.spec
        boxes[name] = spaces.Box(spec.low, spec.high, spec.observed_shape(1 / episode.dt), np.dtype(spec.dtype).type)
    return spaces.Dict(boxes)


def _replay_episode(episode: Episode) -> dict[str, Any]:
    """Return the fields of Minari's `EpisodeBuffer`, with an observation for the reset and one for each step."""
    step_times = np.arange(len(episode.rewards) + 1) * episode.dt
    observations = {}
    sample_times = {}
    valid = {}
    for name, recording in episode.items():
        readings = [recording.read(time) for time in step_times]
        observations[name] = np.array([reading.value for reading in readings])
        sample_times[name] = np.array([reading.time for reading in readings])
        valid[name] = np.array([reading.valid for reading in readings])
    return {
        "observations": observations,
        "infos": {"sample_time": sample_times, "valid": valid},
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": episode.terminated,
        "truncations": episode.truncated,
        "seed": episode.meta["seed"],
    }
