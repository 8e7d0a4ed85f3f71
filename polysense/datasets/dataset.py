"""Reading a dataset."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np

from polysense.core.errors import DatasetError
from polysense.datasets import journal, layout
from polysense.datasets.episode import Episode
from polysense.datasets.stored import opened


class Dataset(Sequence[Episode]):
    """The complete episodes in some folders. `table` is a pyarrow table, the index, with a row for each. `folder` and
    `manifest` are the first folder's; an episode has its own."""

    def __init__(self, *folders: Path) -> None:
        import pyarrow as pa

        self.folder = folders[0]
        self._folders = [each for folder in folders for each in _shards(folder)]
        self._manifests, tables = [layout.read_manifest(folder) for folder in self._folders], []
        self.manifest = self._manifests[0]
        for folder, manifest in zip(self._folders, self._manifests, strict=True):
            if _shape(manifest) != _shape(self.manifest):
                raise DatasetError(f"{folder} and {self._folders[0]} have other streams or rates, so cannot be joined")
            journal.recover(folder)
            tables.append(read_index(folder))
        self.table, self._homes = tables[0], np.repeat(np.arange(len(tables)), [len(each) for each in tables])
        if len(tables) > 1:
            try:
                self.table = pa.concat_tables(tables, promote_options="permissive")
            except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
                raise DatasetError(f"these datasets' indexes cannot be joined: {error}") from None
            settings = [
                json.dumps({**each, "versions": None, "version": None}, sort_keys=True) for each in self._manifests
            ]
            self._jobs = np.array([settings.index(each) for each in settings])
            order = np.lexsort((self.table["episode"].to_numpy(), self._jobs[self._homes]))  # shards take turns
            self.table, self._homes = self.table.take(order), self._homes[order]
            self._refuse_duplicates()

    def _refuse_duplicates(self) -> None:
        """A generated episode is known by its job and its number, and any other by its contents."""
        seen: dict[Any, int] = {}
        for place, (home, number) in enumerate(
            zip(self._homes.tolist(), self.table["episode"].to_pylist(), strict=True)
        ):
            key = (self._jobs[home], number) if "seed" in self._manifests[home] else self[place].fingerprint
            if (other := seen.setdefault(key, place)) != place and self._homes[other] != home:
                raise DatasetError(
                    f"episode {number} of {self._folders[home]} is also in {self._folders[self._homes[other]]}; "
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
        meta = self.table.slice(position % len(self), 1).to_pylist()[0]
        home = self._homes[position]
        return Episode(layout.episode_path(self._folders[home], meta["episode"]), self._manifests[home], meta)

    def episode(self, number: int | None = None) -> Episode:
        """The episode with this number, which is its position unless some are missing; by default the first."""
        numbers = self.table["episode"].to_pylist() if len(self) else []
        if not numbers:
            raise DatasetError(f"{self.folder} has no episodes yet")
        if number is not None and number not in numbers:
            raise DatasetError(f"{self.folder} has no episode {number}; it has {numbers[0]} to {numbers[-1]}")
        return self[0 if number is None else numbers.index(number)]

    def __repr__(self) -> str:
        return f"Dataset({str(self.folder)!r}, {len(self)} episodes, streams={list(self.manifest['streams'])})"


def open_dataset(folder: str | PathLike[str] | Sequence[str | PathLike[str]], *more: str | PathLike[str]) -> Dataset:
    """The dataset in a folder, or in its shards, joined to any others. One that is still being written opens too."""
    folders = [*([folder] if isinstance(folder, str | PathLike) else folder), *more]
    if not folders:
        raise DatasetError("there are no folders to open")
    return Dataset(*(Path(each).expanduser().resolve() for each in folders))


def _shards(folder: Path) -> list[Path]:
    shards = [
        each for each in sorted(folder.glob(layout.SHARDS)) if (layout.own(folder, each) / layout.MANIFEST).exists()
    ]
    return [folder, *shards] if (folder / layout.MANIFEST).exists() or not shards else shards


def _shape(manifest: dict[str, Any]) -> Any:
    """What must match for folders to be joined. Imported rates vary a little from file to file."""
    specs = {name: layout.spec_of(each) for name, each in manifest["streams"].items()}
    return manifest["control_rate"], {n: (s.shape, s.dtype, s.unit, f"{s.rate:.2g}") for n, s in specs.items()}


def read_index(folder: Path) -> Any:
    """The index, brought up to date from the episodes themselves, which each hold their own row."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    numbers = layout.stored_episodes(folder)
    try:
        table = pq.ParquetFile(layout.own(folder, folder / layout.INDEX), page_checksum_verification=True).read()
        table.validate(full=True)
        if table["episode"].type != pa.int64() or not {"label", "split"} <= set(table.column_names):
            raise ValueError
    except (OSError, KeyError, ValueError, pa.ArrowException):
        table = pa.table({"episode": pa.array([], pa.int64())})
    if table["episode"].to_pylist() == numbers:
        return table
    rows = {row["episode"]: row for row in table.to_pylist()}
    for number in set(numbers) - set(rows):
        with opened(layout.episode_path(folder, number)) as file:
            rows[number] = {**json.loads(file.attrs["row"]), "episode": number}
            if not {"label", "split"} <= set(rows[number]):
                raise ValueError("its row has no label or split")
    names = dict.fromkeys(name for number in numbers for name in rows[number]) or ["episode"]
    try:
        return pa.table({name: [rows[number].get(name) for number in numbers] for name in names})
    except (pa.ArrowException, OverflowError) as error:
        raise DatasetError(f"the episodes of {folder} have rows that do not fit together: {error}") from None
