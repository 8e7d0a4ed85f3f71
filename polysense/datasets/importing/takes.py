"""Storing takes as the episodes of a dataset, with one spec for each stream that suits them all."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from polysense.core import seeding
from polysense.core.errors import InputError
from polysense.core.streams import StreamSpec
from polysense.datasets import Dataset, layout, open_dataset
from polysense.datasets.imported import TimedSamples, write_imported
from polysense.datasets.importing.series import Series, Take
from polysense.datasets.writing import open_for_writing

LabelledTake = tuple[PurePath, Take, dict[str, Any]]  # its file's name, its streams, and its part of the index's row


def write_takes(out: Path, takes: Sequence[LabelledTake], rate: float | None = None, origin: str = "real") -> Dataset:
    """Add an episode to a dataset for each take, unless the dataset already has that take's fingerprint.

    Args:
        out: The dataset's folder.
        takes: At least one. Each row has a `label` and a `fingerprint`, and may have `instance`, `day` and `split`.
        rate: The sample rate of series that have neither times nor a rate, in Hz.
        origin: "real" or "simulated".

    Returns:
        The dataset, with whatever it held before.

    Raises:
        InputError: If the takes differ in their streams, in a stream's shape or in audio's rate.
    """
    first_name, first_take, _ = takes[0]
    for name, take, _ in takes:
        if set(take) != set(first_take):
            raise InputError(
                f"{first_name} holds {', '.join(first_take)}, but {name} holds {', '.join(take)}; import them apart"
            )
    specs = {}
    descriptions = {}
    for stream in first_take:
        by_file = [(name, take[stream]) for name, take, _ in takes]
        _check_alike(stream, by_file)
        specs[stream], timed = _infer_spec(stream, [series for _, series in by_file], rate)
        descriptions[stream] = {**asdict(specs[stream]), "origin": origin, "timed": timed}

    with open_for_writing(out, {"environment": None, "control_rate": None, "streams": descriptions}):
        stored = {row["fingerprint"] for row in open_dataset(out).table.to_pylist()}
        new_takes = [(name, take, row) for name, take, row in takes if row["fingerprint"] not in stored]
        first_number = max(layout.stored_episodes(out), default=-1) + 1
        for number, (name, take, row) in enumerate(new_takes, first_number):
            start = min((series.times[0] for series in take.values() if series.times is not None), default=0.0)
            streams = {stream: _conform(series, specs[stream], start, rate) for stream, series in take.items()}
            write_imported(layout.episode_path(out, number), _complete_row(row, number, name), streams)
    return open_dataset(out)


def _check_alike(stream: str, by_file: Sequence[tuple[PurePath, Series]]) -> None:
    def describe(series: Series) -> str:
        at_rate = f" at {series.rate:g} Hz" if series.rate else ""
        return f"{series.values.shape[1:]}{at_rate}"

    first_name, first = by_file[0]
    for name, series in by_file:
        shape_differs = series.values.shape[1:] != first.values.shape[1:]
        audio_rate_differs = series.kind == "audio" and series.rate != first.rate
        if shape_differs or audio_rate_differs:
            raise InputError(
                f"{stream} is {describe(first)} in {first_name}, but {describe(series)} in {name}; import them apart"
            )


def _infer_spec(stream: str, all_series: Sequence[Series], default_rate: float | None) -> tuple[StreamSpec, bool]:
    """Return a stream's spec over all the files, and whether its times are known."""
    first = all_series[0]
    dtype = np.result_type(np.uint8, *(series.values.dtype for series in all_series))
    low: float = 0
    high: float = 1
    if first.kind != "switches":
        type_range = np.finfo(np.float32) if dtype.kind == "f" else np.iinfo(dtype)
        low = float(type_range.min)
        high = float(type_range.max)
    rates = [rate for series in all_series if (rate := series.known_rate)]
    known_rate = statistics.median(rates) if rates else default_rate
    same_channels = all(sorted(series.channels) == sorted(first.channels) for series in all_series)
    spec = StreamSpec(
        name=stream,
        shape=first.values.shape[1:],
        dtype=dtype.name,
        unit=first.unit,
        rate=known_rate or 1.0,  # with no rate, times count samples
        low=low,
        high=high,
        kind=first.kind,
        channels=first.channels if same_channels else (),
    )
    return spec, bool(known_rate)


def _conform(series: Series, spec: StreamSpec, start: float, default_rate: float | None) -> TimedSamples:
    """Put a series' channels in the spec's order, and its times in seconds from `start`."""
    values = series.values
    if len(set(spec.channels)) > 1:
        values = values[:, [series.channels.index(channel) for channel in spec.channels]]
    if series.times is None:
        times = np.arange(len(values)) / (series.rate or default_rate or spec.rate)
    else:
        times = series.times - start
    return TimedSamples(spec, times, values)


def _complete_row(row: dict[str, Any], number: int, name: PurePath) -> dict[str, Any]:
    """Fill in the columns that a row lacks. All the takes of one instance go into the same split."""
    split = seeding.split_of(row["label"], row.get("instance") or row["fingerprint"])
    defaults = {"episode": number, "label": None, "instance": None, "day": None, "split": split, "file": str(name)}
    return defaults | row
