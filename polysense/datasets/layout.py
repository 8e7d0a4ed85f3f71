"""Where things are in a dataset's folder."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polysense.errors import DatasetError
from polysense.streams import StreamSpec

FORMAT, VERSION = "polysense-dataset", 3  # version 2 has no scale, zero or pitch in its specs, and 1 no phases either
MANIFEST, INDEX = "manifest.json", "index.parquet"
LOCK, FAILURES, SHARDS = ".lock", "failures.txt", "shard-*-of-*"
EPISODES, OBJECTS, ROBOT = "episodes", "objects", "robot"


def episode_path(folder: Path, number: int) -> Path:
    return folder / EPISODES / f"{number:06}.h5"


def spec_of(description: Mapping[str, Any]) -> StreamSpec:
    """From a stream's entry in a manifest."""
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in description.items()}
    return StreamSpec(**{key: value for key, value in fields.items() if key not in ("origin", "timed")})  # type: ignore[arg-type]


def stored_episodes(folder: Path) -> list[int]:
    """The numbers of the episodes that are complete."""
    names = os.listdir(folder / EPISODES) if (folder / EPISODES).is_dir() else []  # noqa: PTH208 - far quicker
    return sorted(int(name[:-3]) for name in names if name.endswith(".h5") and name[:-3].isdecimal())


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise DatasetError(
            f"{folder} is not a dataset: " + (f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder")
        )
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise DatasetError(f"{path} is damaged: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise DatasetError(f"{folder} is not a polysense dataset: its {MANIFEST} belongs to something else")
    if manifest.get("version") not in range(1, VERSION + 1):
        raise DatasetError(
            f"{folder} has format version {manifest.get('version')}, and polysense reads up to {VERSION}; upgrade it"
        )
    return manifest
