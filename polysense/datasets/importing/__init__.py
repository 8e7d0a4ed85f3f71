"""Turning what a lab already has into a dataset. Each file, or each trial in one, becomes an episode."""

import hashlib
import statistics
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from tqdm import tqdm

from polysense.core import limits, seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive, check_range, pick
from polysense.core.files import unzipped_size
from polysense.core.streams import StreamSpec
from polysense.core.tables import TABLES
from polysense.datasets import Dataset, layout, open_dataset
from polysense.datasets.imported import write_imported
from polysense.datasets.importing import arrays, bags, labels, media, tables
from polysense.datasets.importing.series import Series, Take
from polysense.datasets.writing import open_for_writing

READERS: dict[str, Callable[[Path], list[Take]]] = {
    **dict.fromkeys(TABLES, tables.read_table),
    **dict.fromkeys((".h5", ".hdf5"), arrays.read_hdf5),
    **dict.fromkeys((".mp4", ".avi", ".mkv", ".mov", ".webm"), media.read_video),
    **dict.fromkeys((".jpg", ".jpeg", ".png"), media.read_picture),
    **dict.fromkeys((".bag", ".db3", ".mcap"), bags.read_bag),
    ".npz": arrays.read_npz,
    ".wav": media.read_wav,
}
KINDS = {"R/R0": "gas", "kPa": "pressure"}


@dataclass(frozen=True)
class Conversion:
    """(value - its mean over the first `zero` samples) x `scale`, or value / its median over the first `baseline`."""

    scale: float = 1.0
    zero: int = 0
    baseline: int = 0
    unit: str | None = None

    def __post_init__(self) -> None:
        check_range("the scale", self.scale)
        check_range("the samples for the zero", self.zero, 0)
        check_range("the samples for the baseline", self.baseline, 0)

    def __call__(self, series: Series) -> Series:
        values, unit = series.values, self.unit or ("R/R0" if self.baseline else series.unit)
        values = values - np.nanmean(values[: self.zero], 0) if self.zero else values
        values = values / np.nanmedian(values[: self.baseline], 0) if self.baseline else values
        kind = KINDS.get(unit, series.kind) if values.ndim == 2 + (unit == "kPa") else series.kind
        return replace(series, values=values * self.scale if self.scale != 1 else values, unit=unit, kind=kind)


def _files(path: Path, name: PurePath, stack: ExitStack, unpacked: list[int]) -> Iterator[tuple[PurePath, Path]]:
    """Each readable file's name below where the user pointed, and where it is."""
    if path.is_dir():
        for each in sorted(path.iterdir()):
            if not each.name.lower().startswith((".", "~$", "__macosx", "readme", "licen")):
                yield from _files(each, name / each.name, stack, unpacked)
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked.append(unzipped_size(archive))
            limits.IMPORT.check(f"with {name}, this import", sum(unpacked))
            archive.extractall(inside := stack.enter_context(tempfile.TemporaryDirectory()))
        yield from _files(Path(inside), name.with_suffix(""), stack, unpacked)
    elif path.suffix.lower() in READERS:
        yield name, path


def _chosen(take: Take, streams: Mapping[str, str | None], name: PurePath) -> Take:
    if None in streams.values() and len(take) > 1:
        raise InputError(
            f"{name} holds {', '.join(take)}; say which, as in --stream {next(iter(streams))}={next(iter(take))}"
        )
    own = {new: take[pick(f"stream of {name}", old, take) if old else next(iter(take))] for new, old in streams.items()}
    return own or take


def _spec(name: str, own: Sequence[tuple[PurePath, Series]], rate: float | None) -> tuple[StreamSpec, bool]:
    """A stream's spec over all the files, and whether its times are known."""
    (first, usual), rates = own[0], [each.known_rate for _, each in own if each.known_rate]
    for file, each in own:
        if each.values.shape[1:] != usual.values.shape[1:] or (each.kind == "audio" and each.rate != usual.rate):
            told = (f"{s.values.shape[1:]}" + (f" at {s.rate:g} Hz" if s.rate else "") for s in (usual, each))
            raise InputError(f"{name} is {next(told)} in {first}, but {next(told)} in {file}; import them apart")
    dtype = np.result_type(np.uint8, *(each.values.dtype for _, each in own))
    top = np.finfo(np.float32) if dtype.kind == "f" else np.iinfo(dtype)
    low, high = (0, 1) if usual.kind == "switches" else (float(top.min), float(top.max))
    pace = statistics.median(rates) if rates else rate or 1.0
    channels = usual.channels if all(sorted(each.channels) == sorted(usual.channels) for _, each in own) else ()
    spec = StreamSpec(name, usual.values.shape[1:], dtype.name, usual.unit, pace, low, high, usual.kind, channels)
    return spec, bool(rates or rate)


def _stored(spec: StreamSpec, series: Series, start: float, rate: float | None) -> tuple[StreamSpec, Array, Array]:
    values = (
        series.values[:, [*map(series.channels.index, spec.channels)]] if len(set(spec.channels)) > 1 else series.values
    )
    times = (
        np.arange(len(values)) / (series.rate or rate or spec.rate) if series.times is None else series.times - start
    )
    return spec, times, values


def write_takes(
    out: Path, takes: Sequence[tuple[PurePath, Take, dict[str, Any]]], rate: float | None = None, origin: str = "real"
) -> Dataset:
    """Each take has its name, its streams and its row. One whose `fingerprint` the dataset has is passed over."""
    for name, take, _ in takes:
        if set(take) != set(takes[0][1]):
            raise InputError(
                f"{takes[0][0]} holds {', '.join(takes[0][1])}, but {name} holds {', '.join(take)}; import them apart"
            )
    specs = {key: _spec(key, [(name, take[key]) for name, take, _ in takes], rate) for key in takes[0][1]}
    described = {key: {**asdict(spec), "origin": origin, "timed": timed} for key, (spec, timed) in specs.items()}
    with open_for_writing(out, {"environment": None, "control_rate": None, "streams": described}):
        had = open_dataset(out).table.to_pylist()
        known, number = {row["fingerprint"] for row in had}, max(layout.stored_episodes(out), default=-1) + 1
        for name, take, row in (each for each in takes if each[2]["fingerprint"] not in known):
            start = min((each.times[0] for each in take.values() if each.times is not None), default=0.0)
            streams = {key: _stored(specs[key][0], each, start, rate) for key, each in take.items()}
            split = seeding.split_of(row["label"], row.get("instance") or row["fingerprint"])
            full = {"episode": number, "label": None, "instance": None, "day": None, "split": split, "file": str(name)}
            write_imported(layout.episode_path(out, number), full | row, streams)
            number += 1
    return open_dataset(out)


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
    """Files, folders and zips. `streams` maps each new name to the one in the files, or to None if they hold just one.
    `rate` is for files that do not say; without it they take the others'. Nothing is written unless all can be read."""
    convert, folder = Conversion(**conversion), Path(out).expanduser().resolve()
    table = None if labels_from is None else Path(labels_from)
    if rate is not None:
        check_positive("the rate", rate)
    with ExitStack() as stack:
        files: list[tuple[PurePath, Path]] = []
        unpacked: list[int] = []
        for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
            if not path.exists():
                raise InputError(f"there is no {path}")
            if not (own := list(_files(path, PurePath(path.resolve().name), stack, unpacked))):
                raise InputError(f"{path} holds nothing that can be imported ({', '.join(sorted(READERS))})")
            files += [e for e in own if not (table and e[1].samefile(table)) and folder not in e[1].resolve().parents]
        names, sizes, held = [name for name, _ in files], [path.stat().st_size for _, path in files], 0
        for name, size in zip(names, sizes, strict=True):
            (limits.TEXT_FILE if name.suffix.lower() in TABLES else limits.ARRAYS).check(name, size)
        limits.IMPORT.check("this import", sum(sizes))
        rows, takes = labels.tabled(names, table) if table else labels.named(names), []
        for (name, path), row in zip(tqdm(files, unit="file", disable=not progress), rows, strict=True):
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
            for trial, take in enumerate(READERS[path.suffix.lower()](path)):
                converted = {key: convert(each) for key, each in _chosen(take, streams or {}, name).items()}
                if not all(len(each.values) for each in converted.values()):
                    raise InputError(f"{name} holds no samples")
                held += sum(each.values.nbytes for each in converted.values())
                limits.IMPORT.check(f"with {name}, this import", held)
                takes.append((name, converted, {**row, "fingerprint": f"{digest}-{trial}"}))
    if not takes:
        raise InputError("there is nothing to import but the labels and the dataset itself")
    return write_takes(folder, takes, rate)
