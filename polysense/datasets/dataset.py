"""Reading a dataset."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

from polysense.datasets import journal, layout
from polysense.datasets.episode import Episode, opened
from polysense.errors import DatasetError


class Dataset(Sequence[Episode]):
    """The complete episodes in a folder, in order. `table` is a pyarrow table, the index, with a row for each."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, layout.read_manifest(folder)
        journal.recover(folder)
        self.table = read_index(folder)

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
        return Episode(layout.episode_path(self.folder, meta["episode"]), self.manifest, meta)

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


def open_dataset(folder: str | PathLike[str]) -> Dataset:
    """The dataset in a folder. One that is still being written, or was interrupted, opens too."""
    return Dataset(Path(folder).expanduser().resolve())


def read_index(folder: Path) -> Any:
    """The index, brought up to date from the episodes themselves, which each hold their own row."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    numbers = layout.stored_episodes(folder)
    try:
        table = pq.ParquetFile(folder / layout.INDEX).read()
    except (OSError, pa.ArrowInvalid):
        table = pa.table({"episode": pa.array([], pa.int64())})
    if table["episode"].to_pylist() == numbers:
        return table
    rows = {row["episode"]: row for row in table.to_pylist()}
    for number in set(numbers) - set(rows):
        with opened(layout.episode_path(folder, number)) as file:
            rows[number] = {**json.loads(file.attrs["row"]), "episode": number}
    return pa.Table.from_pylist([rows[number] for number in numbers])
