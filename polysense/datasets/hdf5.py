"""Guarded access to an episode's HDF5 file. Whatever is wrong with one becomes an error that names it.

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

# No compression does better, so an array that claims to be larger than this allows is not all there.
_MAX_COMPRESSION_RATIO = 2000
_SIZE_ALLOWANCE = 64  # bytes that an array may claim beyond that


@contextmanager
def open_episode(path: Path) -> Iterator[Any]:
    """Open an episode's file for reading.

    Args:
        path: The file, in its dataset's `episodes` folder.

    Yields:
        The `h5py.File`. Look things up in it with `get_node`.

    Raises:
        DatasetError: If opening it, or reading it inside the block, fails.
    """
    import h5py

    layout.check_path(path.parent.parent, path)
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise DatasetError(f"the episode {path} is damaged or gone: {cause}") from None


def get_node(group: Any, name: str) -> Any:
    """Look up a group or an array, provided that it lies wholly in its own file.

    Args:
        group: An open `h5py.File` or `h5py.Group`.
        name: A path in it, such as "streams/touch/values".

    Returns:
        The `h5py.Group` or `h5py.Dataset`, not yet read.

    Raises:
        ValueError: If it leads to another file, or claims an impossible size. `open_episode` then names the file.
    """
    import h5py

    parts = name.split("/")
    for depth in range(1, len(parts) + 1):
        link = group.id.links.get_info("/".join(parts[:depth]).encode())
        if link.type != h5py.h5l.TYPE_HARD:
            raise ValueError(f"{name} is a link")
    node = group[name]
    if isinstance(node, h5py.Dataset):
        if node.external or node.is_virtual:
            raise ValueError(f"{name} is stored in another file")
        if node.nbytes > _MAX_COMPRESSION_RATIO * node.id.get_storage_size() + _SIZE_ALLOWANCE:
            raise ValueError(f"{name} claims to be far larger than it is")
    return node


def read_array(path: Path, name: str) -> Array:
    """Read one whole array of an episode.

    Args:
        path: The episode's file.
        name: The array's path in it.
    """
    with open_episode(path) as file:
        return get_node(file, name)[()]


@contextmanager
def create_episode(path: Path) -> Iterator[Any]:
    """Create an episode's file, which appears whole or not at all.

    Args:
        path: Where it goes.

    Yields:
        The `h5py.File`, open for writing.

    Raises:
        OSError: If it cannot be written, as when the disk is full.
    """
    import h5py

    try:
        with atomic_write(path) as scratch, h5py.File(scratch, "w") as file:
            yield file
    except RuntimeError as error:  # HDF5's, when the disk fills
        raise OSError(f"cannot write {path}, but earlier episodes are kept: {error}") from None
