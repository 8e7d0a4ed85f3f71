"""Opening a dataset, or several as one."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DatasetError
from polysense.datasets import journal, layout
from polysense.datasets.episode import Episode
from polysense.datasets.index import read_index


class Dataset(Sequence[Episode]):
    """The complete episodes in one or more folders, as a sequence. `open_dataset` makes one.

    Attributes:
        folder: The first folder.
        manifest: The first folder's manifest. Each episode has its own folder's.
        table: The index, a `pyarrow.Table` with a row for each episode.
    """

    def __init__(self, *folders: Path) -> None:
        """Read the folders' manifests and indexes. Episodes are read when they are used.

        Args:
            *folders: Datasets, or folders of shards.
        """
        self.folder = folders[0]
        self._folders = [shard for folder in folders for shard in _find_shards(folder)]
        self._manifests = [layout.read_manifest(folder) for folder in self._folders]
        self.manifest = self._manifests[0]
        tables = []
        for folder, manifest in zip(self._folders, self._manifests, strict=True):
            if _stream_signature(manifest) != _stream_signature(self.manifest):
                raise DatasetError(f"{folder} and {self._folders[0]} have other streams or rates, so cannot be joined")
            journal.recover(folder)
            tables.append(read_index(folder))
        self.table = tables[0]
        self._folder_of_row = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        if len(tables) > 1:
            self._join(tables)

    def _join(self, tables: list[Any]) -> None:
        """Merge the folders' indexes in order of job and then of number, which interleaves one job's shards."""
        import pyarrow as pa

        try:
            table = pa.concat_tables(tables, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise DatasetError(f"these datasets' indexes cannot be joined: {error}") from None
        job_of_folder = _identify_jobs(self._manifests)
        order = np.lexsort((table["episode"].to_numpy(), job_of_folder[self._folder_of_row]))
        self.table = table.take(order)
        self._folder_of_row = self._folder_of_row[order]
        self._refuse_duplicates(job_of_folder)

    def _refuse_duplicates(self, job_of_folder: Array) -> None:
        """A generated episode is identified by its job and its number, and any other by its contents."""
        first_folder: dict[Any, int] = {}
        numbers = self.table["episode"].to_pylist()
        for position, (folder, number) in enumerate(zip(self._folder_of_row.tolist(), numbers, strict=True)):
            is_generated = "seed" in self._manifests[folder]
            identity = (job_of_folder[folder], number) if is_generated else self[position].fingerprint
            other = first_folder.setdefault(identity, folder)
            if other != folder:
                raise DatasetError(
                    f"episode {number} of {self._folders[folder]} is also in {self._folders[other]}; "
                    "join each episode once, and generate more with another seed"
                )

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, position: int) -> Episode: ...
    @overload
    def __getitem__(self, position: slice) -> list[Episode]: ...
    def __getitem__(self, position: int | slice) -> Episode | list[Episode]:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        if not -len(self) <= position < len(self):
            raise IndexError(f"{self.folder} has {len(self)} episodes, so there is no episode {position}")
        (row,) = self.table.slice(position % len(self), 1).to_pylist()
        folder = self._folder_of_row[position]
        path = layout.episode_path(self._folders[folder], row["episode"])
        return Episode(path, self._manifests[folder], row)

    def episode(self, number: int | None = None) -> Episode:
        """Return an episode by its number, which is also its position unless some are missing.

        Args:
            number: As in the index's `episode` column. By default, the first there is.

        Raises:
            DatasetError: If there is no such episode.
        """
        if not len(self):
            raise DatasetError(f"{self.folder} has no episodes yet")
        if number is None:
            return self[0]
        numbers = self.table["episode"].to_pylist()
        if number not in numbers:
            raise DatasetError(f"{self.folder} has no episode {number}; it has {numbers[0]} to {numbers[-1]}")
        return self[numbers.index(number)]

    def __repr__(self) -> str:
        return f"Dataset({str(self.folder)!r}, {len(self)} episodes, streams={list(self.manifest['streams'])})"


def open_dataset(folder: str | PathLike[str] | Sequence[str | PathLike[str]], *more: str | PathLike[str]) -> Dataset:
    """Open a dataset, or several as one. One that is still being written opens too.

    Args:
        folder: A dataset's folder, a folder of shards, or a list of either.
        *more: Further folders to join to it. All must have the same streams and rates.

    Returns:
        The complete episodes.

    Raises:
        DatasetError: If a folder is not a dataset, the streams differ, or an episode is in two of them.
    """
    folders = [folder] if isinstance(folder, str | PathLike) else list(folder)
    folders += more
    if not folders:
        raise DatasetError("there are no folders to open")
    return Dataset(*(Path(each).expanduser().resolve() for each in folders))


def _find_shards(folder: Path) -> list[Path]:
    """Return the datasets in a folder: itself, unless it holds only shards, and those shards."""
    candidates = [layout.check_path(folder, path) for path in sorted(folder.glob(layout.SHARDS))]
    shards = [path for path in candidates if (path / layout.MANIFEST).exists()]
    if shards and not (folder / layout.MANIFEST).exists():
        return shards
    return [folder, *shards]


def _stream_signature(manifest: dict[str, Any]) -> Any:
    """Return what must match for datasets to be joined."""
    streams = {}
    for name, description in manifest["streams"].items():
        spec = layout.parse_spec(description)
        rounded_rate = f"{spec.rate:.2g}"  # imported rates vary a little from file to file
        streams[name] = (spec.shape, spec.dtype, spec.unit, rounded_rate)
    return manifest["control_rate"], streams


def _identify_jobs(manifests: list[dict[str, Any]]) -> Array:
    """Return, for each manifest, the index of the first that has the same settings, whatever its versions."""
    settings = [json.dumps({**each, "versions": None, "version": None}, sort_keys=True) for each in manifests]
    return np.array([settings.index(each) for each in settings])
