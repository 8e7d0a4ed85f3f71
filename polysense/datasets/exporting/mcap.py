"""An MCAP file of JSON messages for each episode, with a topic for each stream. Pictures are `foxglove.RawImage`."""

import base64
import heapq
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.extras import require_module
from polysense.core.signals.features import is_picture
from polysense.datasets.dataset import Dataset
from polysense.datasets.episode import Episode, Recording

SOUND = 1024  # samples in a message, which is timed by its first
ENCODINGS = {"uint8": "mono8", "uint16": "mono16", "int16": "16SC1", "int32": "32SC1", "float32": "32FC1"}
NUMBER, TEXT = {"type": "number"}, {"type": "string"}
SCHEMAS = {
    "polysense.Samples": {"values": {"type": "array", "items": NUMBER}},
    "foxglove.RawImage": {
        "timestamp": {"type": "object", "properties": {"sec": NUMBER, "nsec": NUMBER}},
        **{"frame_id": TEXT, "width": NUMBER, "height": NUMBER, "encoding": TEXT, "step": NUMBER},
        "data": {**TEXT, "contentEncoding": "base64"},
    },
}


def _numbers(values: Array) -> dict[str, Any]:
    return {"values": values.ravel().astype(float if values.dtype.kind == "f" else int)}  # NaN is written as null


def _messages(recording: Recording) -> Iterator[tuple[float, str, dict[str, Any]]]:
    spec, times = recording.spec, recording.times
    if spec.kind == "audio":
        breaks = [0, *(np.flatnonzero(np.diff(times) > 1.5 / spec.rate) + 1), len(times)]
        for first, stop in zip(breaks, breaks[1:], strict=False):  # noqa: RUF007
            for at in range(first, stop, SOUND):
                yield times[at], spec.name, _numbers(recording.near(at, min(at + SOUND, stop)))
        return
    for time, value in zip(times, recording.samples(), strict=True):
        if not is_picture(spec):
            yield time, spec.name, _numbers(value)
            continue
        rows = value if spec.kind == "image" else value.reshape(-1, value.shape[-1])  # fingers lie one under another
        message = {
            "timestamp": dict(zip(("sec", "nsec"), divmod(round(time * 1e9), 10**9), strict=True)),
            **{"frame_id": spec.name, "width": rows.shape[1], "height": len(rows), "step": rows[0].nbytes},
            "encoding": "rgb8" if spec.kind == "image" else ENCODINGS[spec.dtype],
            "data": base64.b64encode(rows.tobytes()).decode(),
        }
        yield time, spec.name, message


def _steps(episode: Episode) -> Iterator[tuple[float, str, dict[str, Any]]]:
    for step, action in enumerate(episode.actions if episode.actions.size else ()):
        yield step * episode.dt, "control/action", _numbers(action)
        yield (step + 1) * episode.dt, "control/reward", _numbers(episode.rewards[step])


def write(dataset: Dataset, episodes: Iterable[Episode], folder: Path) -> None:
    library, orjson = require_module("mcap.writer", "export"), require_module("orjson", "export")
    for i, episode in enumerate(episodes):
        with (folder / f"{i:06}.mcap").open("wb") as file:
            writer, channels = library.Writer(file), {}
            writer.start()
            writer.add_metadata("episode", {key: str(value) for key, value in episode.meta.items()})
            schemas = [
                writer.register_schema(name, "jsonschema", json.dumps({"type": "object", "properties": own}).encode())
                for name, own in SCHEMAS.items()
            ]
            for time, name, message in heapq.merge(
                *map(_messages, episode.values()), _steps(episode), key=lambda m: m[0]
            ):
                if name not in channels:
                    about = {key: json.dumps(each) for key, each in episode.manifest["streams"].get(name, {}).items()}
                    channels[name] = writer.register_channel(f"/{name}", "json", schemas["data" in message], about)
                stamp = max(round(time * 1e9), 0)
                writer.add_message(
                    channels[name], stamp, orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY), stamp
                )
            writer.finish()
