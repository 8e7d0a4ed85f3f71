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
from polysense.viewer.page import write_template
from polysense.viewer.panels import picture_url

MOST_CLASSES, MOST_PICTURES, EACH, STREAMS, MOMENTS = 500, 60, 4, 3, 120


def _thumbnail(recording: Recording) -> str:
    spec, count = recording.spec, len(recording.times)
    if display.is_still(spec):
        past = recording.part(slice(at := count * 3 // 5, at + 1))
    elif spec.kind == "audio":
        past = np.array(
            [
                display.summarize_observation(spec, each)
                for each in np.array_split(recording.values, min(MOMENTS, count))
            ]
        )
    else:
        past = recording.part(slice(None, None, count // MOMENTS + 1))
    return picture_url(display.draw_tile(spec, past)[..., ::-1], "jpeg")


def _card(episode: Episode) -> dict[str, Any]:
    """One stream of each kind, with pictures first."""
    order = ("image", "pressure", "switches", "gas", "audio")
    kinds = {each.spec.kind: each for each in reversed(list(episode.values())) if len(each.times)}
    shown = sorted(kinds, key=lambda kind: (*order, kind).index(kind))[:STREAMS]
    return {"meta": episode.meta, "pictures": {kinds[kind].spec.name: _thumbnail(kinds[kind]) for kind in shown}}


def write_overview(dataset: Dataset, path: str | PathLike[str]) -> Path:
    """Write one HTML file, which loads nothing else."""
    if not len(dataset):
        raise DatasetError(f"{dataset.folder} has no episodes yet")
    table, places = dataset.table, defaultdict(list)
    column = {
        name: table[name].to_pylist()
        for name in ("label", "split", "instance", "success")
        if name in table.column_names
    }
    for place, label in enumerate(column["label"]):
        places[label].append(place)
    classes = []
    for label, own in sorted(places.items(), key=lambda each: (-len(each[1]), each[0]))[:MOST_CLASSES]:
        values = {name: [whole[i] for i in own if whole[i] is not None] for name, whole in column.items()}
        wins = values.get("success")
        classes.append(
            {
                **{"label": label, "count": len(own), "splits": Counter(values["split"])},
                "instances": len(set(values.get("instance", ()))) or "",
                "success": f"{np.mean(wins):.0%}" if wins else "",
            }
        )
    each = min(max(MOST_PICTURES // len(places), 1), EACH)
    gallery = [_card(dataset[i]) for row in classes[:MOST_PICTURES] for i in places[row["label"]][:each]]
    counts = [len(own) for own in places.values()]
    return write_template(
        "overview.html", path, dataset=dataset, classes=classes, counts=counts, splits=SPLITS, gallery=gallery
    )
