"""A disk cache of arrays that are costly to derive, named by content and shared safely between processes."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock
from threadpoolctl import threadpool_limits

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import atomic_write, read_arrays

LAYOUT_VERSION = 2  # in each file's name, since releases share the folder
_COUNT_KEY = "arrays"  # an entry states how many arrays it has, since a zip's list of its files has no checksum


def cache_folder() -> Path:
    """Give the folder that `POLYSENSE_CACHE` names, or else the user's cache folder. It is always safe to delete."""
    return Path(os.environ.get("POLYSENSE_CACHE") or platformdirs.user_cache_dir("polysense"))


def cached(name: str, derive: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """Read arrays from the cache, deriving and storing them first if their entry is absent or damaged.

    Args:
        name: The entry's name. It must change whenever the input or the method of `derive` does.
        derive: Computes the arrays. While it runs, other processes that want the same entry wait.

    Returns:
        The arrays by name.
    """
    path = cache_folder() / f"{name}.{LAYOUT_VERSION}.npz"
    if (arrays := _read_entry(path)) is not None:
        return arrays
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if (arrays := _read_entry(path)) is not None:  # another process derived it meanwhile
            return arrays
        # One thread, so that the last digits do not depend on which process got here first.
        with threadpool_limits(1, user_api="blas"):
            arrays = derive()
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays, **{_COUNT_KEY: np.array(len(arrays))})
        return arrays


def _read_entry(path: Path) -> dict[str, Array] | None:
    """Give None if the entry is absent or damaged."""
    with suppress(InputError):
        arrays = read_arrays(path, "is something else")
        stated_count = arrays.pop(_COUNT_KEY, None)
        if stated_count == len(arrays):
            return arrays
    return None
