"""A folder of WAV, MP4 and CSV files for each episode, and the index as CSV."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError
from polysense.core.signals.features import is_picture
from polysense.datasets.dataset import Dataset
from polysense.datasets.episode import Episode, Recording


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""

    def cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value

    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, headings))
        writer.writerows(map(cell, row) for row in rows)


def write_mp4(path: Path, frames: Iterable[Array], rate: float) -> None:
    """From RGB frames. An odd side is made even, by repeating its last pixels."""
    writer = None
    try:
        for frame in frames:
            even = np.pad(frame[..., ::-1], ((0, len(frame) % 2), (0, frame.shape[1] % 2), (0, 0)), "edge")
            writer = writer or cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, even.shape[1::-1])
            if not writer.isOpened():
                raise PolysenseError(f"cannot write the film {path}")
            writer.write(even)
    finally:
        if writer:
            writer.release()


def _stream(recording: Recording, folder: Path) -> None:
    from scipy.io import wavfile

    spec, times, name = recording.spec, recording.times, recording.spec.name
    if spec.kind == "audio":  # silence stands where samples were lost
        places = np.rint(times * spec.rate).astype(int)
        places -= min(places[0], 1)
        sound = np.zeros((places[-1] + 1, math.prod(spec.shape)), np.float32)
        sound[places.clip(0)] = recording.values.reshape(len(times), -1)
        wavfile.write(folder / f"{name}.wav", round(spec.rate), sound)
    elif is_picture(spec):
        write_csv(folder / f"{name}-times.csv", ["time (s)"], times[:, None].tolist())
        if spec.kind == "image":
            write_mp4(folder / f"{name}.mp4", recording.samples(), spec.rate)
        else:
            np.save(folder / f"{name}.npy", recording.values)
    else:
        headings = [
            " ".join([spec.channels[at[0]] if spec.channels else str(at[0]), *map(str, at[1:])]) if at else name
            for at in np.ndindex(spec.shape)
        ]
        rows = zip(times.tolist(), recording.values.reshape(len(times), -1), strict=True)
        write_csv(folder / f"{name}.csv", ["time (s)", *headings], ([time, *values] for time, values in rows))


def write(dataset: Dataset, episodes: Iterable[Episode], folder: Path) -> None:
    rows = ([f"{i:06}", *row.values()] for i, row in enumerate(dataset.table.to_pylist()))
    write_csv(folder / "index.csv", ["folder", *dataset.table.column_names], rows)
    for i, episode in enumerate(episodes):
        (own := folder / f"{i:06}").mkdir()
        for recording in episode.values():
            if len(recording.times):
                _stream(recording, own)
        if episode.actions.size:
            steps = enumerate(zip(episode.rewards, episode.actions, strict=True))
            headings = ["time (s)", "reward", *episode.manifest["actions"]["names"]]
            write_csv(own / "control-steps.csv", headings, ([round(k * episode.dt, 9), r, *a] for k, (r, a) in steps))
