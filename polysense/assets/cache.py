"""Arrays that are costly to derive, kept on disk by content and shared safely between processes."""

import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock
from threadpoolctl import threadpool_limits

from polysense.arrays import Array
from polysense.files import whole_file


def cache_folder() -> Path:
    """`POLYSENSE_CACHE`, or else the user's cache folder. It is always safe to delete."""
    return Path(os.environ.get("POLYSENSE_CACHE") or platformdirs.user_cache_dir("polysense"))


def cached(name: str, derive: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """What `derive` returns. `name` must change whenever its input or its method does."""
    path = cache_folder() / f"{name}.npz"
    if (arrays := _read(path)) is not None:
        return arrays
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if (arrays := _read(path)) is None:
            # One thread, so that the last digits do not depend on which process got here first.
            with threadpool_limits(1, user_api="blas"):
                arrays = derive()
            with whole_file(path) as scratch, scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
        return arrays


def _read(path: Path) -> dict[str, Array] | None:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None  # absent or damaged: either way it is derived again
