"""A whole dataset on one page: its classes, their balance, and a gallery."""

from collections import Counter, defaultdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core.errors import DatasetError
from polysense.core.seeding import SPLITS
from polysense.datasets import Dataset, Episode, Recording
from polysense.envs import display
from polysense.viewer.panels import encode_image
from polysense.viewer.templates import write_template

MAX_CLASSES = 500  # rows of the table
MAX_CARDS = 60  # episodes in the gallery
MAX_CARDS_PER_CLASS = 4
THUMBNAILS_PER_CARD = 3
THUMBNAIL_POINTS = 120  # along a thumbnail's time axis
KIND_ORDER = ("image", "pressure", "switches", "gas", "audio")  # any other kind of stream comes after these


def write_overview(dataset: Dataset, path: str | PathLike[str]) -> Path:
    """Write one HTML file that summarises a dataset. It loads nothing else.

    Args:
        dataset: The dataset.
        path: The file to write.

    Returns:
        The file's path.

    Raises:
        DatasetError: If the dataset is empty.
    """
    if not len(dataset):
        raise DatasetError(f"{dataset.folder} has no episodes yet")
    table = dataset.table
    names = [name for name in ("label", "split", "instance", "success") if name in table.column_names]
    columns = {name: table[name].to_pylist() for name in names}
    indices_by_label = defaultdict(list)
    for index, label in enumerate(columns["label"]):
        indices_by_label[label].append(index)

    labels = sorted(indices_by_label, key=lambda label: (-len(indices_by_label[label]), label))
    classes = [_summarise_class(label, indices_by_label[label], columns) for label in labels[:MAX_CLASSES]]
    counts = [len(indices) for indices in indices_by_label.values()]

    cards_per_class = min(max(MAX_CARDS // len(labels), 1), MAX_CARDS_PER_CLASS)
    gallery = []
    for label in labels[:MAX_CARDS]:
        gallery += [_build_card(dataset[index]) for index in indices_by_label[label][:cards_per_class]]
    return write_template(
        "overview.html", path, dataset=dataset, classes=classes, counts=counts, splits=SPLITS, gallery=gallery
    )


def _summarise_class(label: str, indices: list[int], columns: dict[str, list[Any]]) -> dict[str, Any]:
    """One row of the table, from the episodes at `indices` of the dataset's `columns`."""
    values = {name: [column[i] for i in indices if column[i] is not None] for name, column in columns.items()}
    successes = values.get("success")
    return {
        "label": label,
        "count": len(indices),
        "splits": Counter(values["split"]),
        "instances": len(set(values.get("instance", ()))) or "",
        "success": f"{np.mean(successes):.0%}" if successes else "",
    }


def _build_card(episode: Episode) -> dict[str, Any]:
    """An episode's entry in the gallery: thumbnails of its first stream of a few kinds."""
    first_of_kind = {
        recording.spec.kind: recording for recording in reversed(list(episode.values())) if len(recording.times)
    }
    kinds = sorted(first_of_kind, key=lambda kind: KIND_ORDER.index(kind) if kind in KIND_ORDER else len(KIND_ORDER))
    shown = [first_of_kind[kind] for kind in kinds[:THUMBNAILS_PER_CARD]]
    thumbnails = {recording.spec.name: _draw_thumbnail(recording) for recording in shown}
    return {"meta": episode.meta, "thumbnails": thumbnails}


def _draw_thumbnail(recording: Recording) -> str:
    """A data URL of one frame from three fifths of the way through, or of the whole stream over time."""
    spec = recording.spec
    count = len(recording.times)
    if display.is_still(spec):
        index = count * 3 // 5
        history = recording.part(slice(index, index + 1))
    elif spec.kind == "audio":
        blocks = np.array_split(recording.values, min(THUMBNAIL_POINTS, count))
        history = np.array([display.summarize_observation(spec, block) for block in blocks])
    else:
        history = recording.part(slice(None, None, count // THUMBNAIL_POINTS + 1))
    return encode_image(display.draw_tile(spec, history), "jpeg")
