"""Finding, labelling and reading the files that a user points to."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from tqdm import tqdm

from polysense.core import limits
from polysense.core.errors import InputError, check_positive, pick
from polysense.core.files import unzipped_size
from polysense.core.tables import TABLES
from polysense.datasets import Dataset
from polysense.datasets.importing import labels
from polysense.datasets.importing.conversion import Conversion
from polysense.datasets.importing.readers import READERS
from polysense.datasets.importing.series import Take
from polysense.datasets.importing.takes import LabelledTake, write_takes

_SKIPPED_PREFIXES = (".", "~$", "__macosx", "readme", "licen")  # hidden files, Office's and macOS's own, and notes


class _File(NamedTuple):
    name: PurePath  # from the name of what the user pointed to, on down
    path: Path  # where it can be read, which for a zip's member is a temporary folder


def import_files(
    paths: str | PathLike[str] | Sequence[str | PathLike[str]],
    out: str | PathLike[str],
    *,
    streams: Mapping[str, str | None] | None = None,
    rate: float | None = None,
    labels_from: str | PathLike[str] | None = None,
    progress: bool = False,
    **conversion: Any,
) -> Dataset:
    """Import tables, audio, video, images, HDF5, NPZ and ROS bags. Nothing is written unless all can be read.

    Args:
        paths: Files, folders or zips. Folders and zips are searched.
        out: The dataset's folder. Files that it already holds are skipped.
        streams: The streams to keep: each new name, with its name in the files, or None if they hold just one stream.
            By default, all under the names that they have.
        rate: The sample rate of files that give no times, in Hz. By default, that of the other files.
        labels_from: A table with the columns `file` and `label`, and any of `instance`, `day` and `split`. By default,
            labels come from the names of the folders or files.
        progress: Whether to show a progress bar.
        **conversion: `zero=N` subtracts the mean of each file's first N samples, `baseline=N` divides by their median,
            `scale` multiplies, and `unit` names the result's unit.

    Returns:
        The dataset, with whatever it held before.

    Raises:
        InputError: If a file cannot be read or has no label, or the files' streams differ.
    """
    converter = Conversion(**conversion)
    folder = Path(out).expanduser().resolve()
    label_table = None if labels_from is None else Path(labels_from)
    if rate is not None:
        check_positive("the rate", rate)
    if isinstance(paths, str | PathLike):
        paths = [paths]
    with ExitStack() as cleanup:
        finder = _FileFinder(cleanup)
        files = [file for path in paths for file in finder.find(Path(path))]
        files = [file for file in files if _is_recording(file.path, label_table, folder)]
        _check_sizes(files)
        names = [file.name for file in files]
        rows = labels.read_labels(names, label_table) if label_table else labels.infer_labels(names)
        takes = _read_takes(files, rows, streams or {}, converter, progress)
    if not takes:
        raise InputError("there is nothing to import but the labels and the dataset itself")
    return write_takes(folder, takes, rate)


class _FileFinder:
    """Walks folders and zips. Zips are unpacked into temporary folders, which last until `cleanup` closes."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._unzipped_bytes = 0

    def find(self, path: Path) -> list[_File]:
        """Return the files at or under a path for which there is a reader."""
        if not path.exists():
            raise InputError(f"there is no {path}")
        files = list(self._walk(path, PurePath(path.resolve().name)))
        if not files:
            raise InputError(f"{path} holds nothing that can be imported ({', '.join(sorted(READERS))})")
        return files

    def _walk(self, path: Path, name: PurePath) -> Iterator[_File]:
        if path.is_dir():
            for child in sorted(path.iterdir()):
                if not child.name.lower().startswith(_SKIPPED_PREFIXES):
                    yield from self._walk(child, name / child.name)
        elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            yield from self._walk(self._unzip(path, name), name.with_suffix(""))
        elif path.suffix.lower() in READERS:
            yield _File(name, path)

    def _unzip(self, path: Path, name: PurePath) -> Path:
        with zipfile.ZipFile(path) as archive:
            self._unzipped_bytes += unzipped_size(archive)
            limits.IMPORT.check(f"with {name}, this import", self._unzipped_bytes)
            folder = self._cleanup.enter_context(tempfile.TemporaryDirectory())
            archive.extractall(folder)
        return Path(folder)


def _is_recording(path: Path, label_table: Path | None, dataset_folder: Path) -> bool:
    """The table of labels and the dataset itself may both lie among the files to import."""
    is_label_table = label_table is not None and path.samefile(label_table)
    return not is_label_table and dataset_folder not in path.resolve().parents


def _check_sizes(files: list[_File]) -> None:
    total = 0
    for name, path in files:
        size = path.stat().st_size
        limit = limits.TEXT_FILE if name.suffix.lower() in TABLES else limits.ARRAYS
        limit.check(name, size)
        total += size
    limits.IMPORT.check("this import", total)


def _read_takes(
    files: list[_File],
    rows: list[dict[str, str]],
    streams: Mapping[str, str | None],
    converter: Conversion,
    progress: bool,
) -> list[LabelledTake]:
    takes = []
    bytes_in_memory = 0
    for (name, path), row in zip(tqdm(files, unit="file", disable=not progress), rows, strict=True):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
        read = READERS[path.suffix.lower()]
        for trial, take in enumerate(read(path)):
            if not take:
                raise InputError(f"{name} holds only times, and no measurements")
            selected = _select_streams(take, streams, name)
            converted = {stream: converter.apply(series) for stream, series in selected.items()}
            if not all(len(series.values) for series in converted.values()):
                raise InputError(f"{name} holds no samples")
            bytes_in_memory += sum(series.values.nbytes for series in converted.values())
            limits.IMPORT.check(f"with {name}, this import", bytes_in_memory)
            takes.append((name, converted, {**row, "fingerprint": f"{digest}-{trial}"}))
    return takes


def _select_streams(take: Take, streams: Mapping[str, str | None], name: PurePath) -> Take:
    """Keep and rename the streams that the user named, or keep all if none was."""
    if not streams:
        return take
    first_in_file = next(iter(take))
    if None in streams.values() and len(take) > 1:
        example = f"--stream {next(iter(streams))}={first_in_file}"
        raise InputError(f"{name} holds {', '.join(take)}; say which, as in {example}")
    selected = {}
    for new_name, old_name in streams.items():
        selected[new_name] = take[pick(f"stream of {name}", old_name, take) if old_name else first_in_file]
    return selected
