"""Arrays that are costly to derive, kept on disk by content and shared safely between processes."""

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

_COUNT = "arrays"


def cache_folder() -> Path:
    """`POLYSENSE_CACHE`, or else the user's cache folder. It is always safe to delete."""
    return Path(os.environ.get("POLYSENSE_CACHE") or platformdirs.user_cache_dir("polysense"))


def cached(name: str, derive: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """What `derive` returns. `name` must change whenever its input or its method does."""
    path = cache_folder() / f"{name}.2.npz"  # the number is that of this layout, since releases share the folder
    if (arrays := _read(path)) is not None:
        return arrays
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if (arrays := _read(path)) is None:
            # One thread, so that the last digits do not depend on which process got here first.
            with threadpool_limits(1, user_api="blas"):
                arrays = derive()
            with atomic_write(path) as scratch, scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays, **{_COUNT: np.array(len(arrays))})
        return arrays


def _read(path: Path) -> dict[str, Array] | None:
    """None if it is absent or damaged: either way it is derived again."""
    with suppress(InputError):
        arrays = read_arrays(path, "is something else")
        if arrays.pop(_COUNT, None) == len(arrays):  # a zip's list of its files has no checksum
            return arrays
    return None
