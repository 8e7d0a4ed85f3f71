"""Tar shards, in which an episode is a sample: `json`, and an `npy` for each stream, its times, and the steps."""

import io
import json
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from polysense.datasets.dataset import Dataset
from polysense.datasets.episode import Episode

SHARD = 2**30  # bytes, after which another is begun


def _members(episode: Episode) -> Iterator[tuple[str, bytes]]:
    yield "json", json.dumps(episode.meta).encode()
    arrays: list[tuple[str, object, str]] = [
        (name, episode, name) for name in ("actions", "rewards", "terminated", "truncated") if episode.dt
    ]
    arrays += [
        (f"{name}.{part}", each, part) for name, each in episode.items() for part in ("values", "times", "valid")
    ]
    for name, owner, part in arrays:
        np.save(buffer := io.BytesIO(), getattr(owner, part))
        yield f"{name}.npy", buffer.getvalue()


def write(dataset: Dataset, episodes: Iterable[Episode], folder: Path) -> None:
    (folder / "streams.json").write_text(json.dumps(dataset.manifest["streams"], indent=1), "utf-8")
    shards, size = 0, SHARD
    with ExitStack() as stack:
        for i, episode in enumerate(episodes):
            if size >= SHARD:
                stack.close()
                shard, shards, size = stack.enter_context(tarfile.open(folder / f"{shards:06}.tar", "w")), shards + 1, 0
            for name, data in _members(episode):
                member = tarfile.TarInfo(f"{i:06}.{name}")
                member.size, size = len(data), size + len(data)
                shard.addfile(member, io.BytesIO(data))
