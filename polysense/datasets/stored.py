"""An episode's HDF5 file. Whatever is wrong with one is an error that names it.

HDF5 lets a file take its contents from other files, by links, external storage and virtual datasets. Those are refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polysense.core.arrays import Array
from polysense.core.errors import DatasetError, InputError
from polysense.core.files import atomic_write
from polysense.datasets import layout

MOST_PACKED = 2000  # times: no compression does better, so an array that claims to be larger is not all there


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    import h5py

    layout.own(path.parent.parent, path)
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise DatasetError(f"the episode {path} is damaged or gone: {' '.join(str(error).split())}") from None


def node(group: Any, name: str) -> Any:
    """A group or an array that lies wholly in its own file."""
    import h5py

    parts = name.split("/")
    for depth in range(len(parts)):
        if group.id.links.get_info("/".join(parts[: depth + 1]).encode()).type != h5py.h5l.TYPE_HARD:
            raise ValueError(f"{name} is a link")
    found = group[name]
    if isinstance(found, h5py.Dataset):
        if found.external or found.is_virtual:
            raise ValueError(f"{name} is stored in another file")
        if found.nbytes > MOST_PACKED * found.id.get_storage_size() + 64:
            raise ValueError(f"{name} claims to be far larger than it is")
    return found


def read(path: Path, name: str) -> Array:
    with opened(path) as file:
        return node(file, name)[()]


@contextmanager
def written(path: Path) -> Iterator[Any]:
    """A new episode's file, which appears whole or not at all."""
    import h5py

    try:
        with atomic_write(path) as scratch, h5py.File(scratch, "w") as file:
            yield file
    except RuntimeError as error:  # HDF5's, when the disk fills
        raise OSError(f"cannot write {path}, but earlier episodes are kept: {error}") from None
