"""Where things are in a dataset's folder."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import limits
from polysense.core.errors import DatasetError, check_positive
from polysense.core.files import check_inside
from polysense.core.streams import StreamSpec

FORMAT, VERSION = "polysense-dataset", 3  # version 2 has no scale, zero or pitch in its specs, and 1 no phases either
MANIFEST, INDEX = "manifest.json", "index.parquet"
LOCK, FAILURES, SHARDS = ".lock", "failures.txt", "shard-*-of-*"
EPISODES, OBJECTS, ROBOT = "episodes", "objects", "robot"


def own(folder: Path, path: Path) -> Path:
    """Every file of a dataset is read through this, so that a stranger's reads nothing outside its folder."""
    return check_inside(folder, path, DatasetError)


def episode_path(folder: Path, number: int) -> Path:
    return folder / EPISODES / f"{number:06}.h5"


def spec_of(description: Mapping[str, Any]) -> StreamSpec:
    """From a stream's entry in a manifest."""
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in description.items()}
    return StreamSpec(**{key: value for key, value in fields.items() if key not in ("origin", "timed")})  # type: ignore[arg-type]


def stored_episodes(folder: Path) -> list[int]:
    """The numbers of the episodes that are complete."""
    home = own(folder, folder / EPISODES)
    names = os.listdir(home) if home.is_dir() else []  # noqa: PTH208 - far quicker
    return sorted(int(name[:-3]) for name in names if name.endswith(".h5") and name[:-3].isdecimal())


def read_manifest(folder: Path) -> dict[str, Any]:
    path = own(folder, folder / MANIFEST)
    if not path.is_file():
        raise DatasetError(
            f"{folder} is not a dataset: " + (f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder")
        )
    try:
        limits.TEXT_FILE.check("it", path.stat().st_size)
        manifest = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is damaged: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise DatasetError(f"{folder} is not a polysense dataset: its {MANIFEST} belongs to something else")
    if manifest.get("version") not in range(1, VERSION + 1):
        raise DatasetError(
            f"{folder} has format version {manifest.get('version')}, and polysense reads up to {VERSION}; upgrade it"
        )
    try:
        _check_streams(manifest["streams"], manifest["control_rate"])
    except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError) as error:
        raise DatasetError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    return manifest


def _check_streams(streams: Mapping[str, Any], control_rate: float | None) -> None:
    """Names become the names of files in exports, and a spec's own is known to be harmless."""
    if control_rate is not None:
        check_positive("the control rate", control_rate)
    for name, description in streams.items():
        spec = spec_of(description)
        if name != spec.name or np.dtype(spec.dtype).kind not in "biuf" or not isinstance(description["origin"], str):
            raise ValueError(f"its stream {name!r} is described as {spec.name}, of {spec.dtype}")
        if not all(isinstance(side, int) and side > 0 for side in spec.shape):
            raise ValueError(f"{name} has the shape {spec.shape}")
        limits.ARRAYS.check(name, math.prod(spec.observed_shape(control_rate or spec.rate)))
