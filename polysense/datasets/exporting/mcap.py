"""An MCAP file of JSON messages for each episode, with a topic for each stream. Images are `foxglove.RawImage`."""

import base64
import heapq
import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.extras import require_module
from polysense.core.signals.features import is_picture
from polysense.core.streams import StreamSpec
from polysense.datasets import Dataset, Episode, Recording

_AUDIO_CHUNK = 1024  # samples in a message, which is timed by its first
_AUDIO_GAP = 1.5  # sample periods: a longer interval means that samples were lost, and starts a new message
_GREY_ENCODINGS = {"uint8": "mono8", "uint16": "mono16", "int16": "16SC1", "int32": "32SC1", "float32": "32FC1"}

_SAMPLES_SCHEMA = "polysense.Samples"
_IMAGE_SCHEMA = "foxglove.RawImage"
_NUMBER = {"type": "number"}
_TEXT = {"type": "string"}
_SCHEMA_PROPERTIES = {
    _SAMPLES_SCHEMA: {"values": {"type": "array", "items": _NUMBER}},
    _IMAGE_SCHEMA: {
        "timestamp": {"type": "object", "properties": {"sec": _NUMBER, "nsec": _NUMBER}},
        "frame_id": _TEXT,
        "width": _NUMBER,
        "height": _NUMBER,
        "encoding": _TEXT,
        "step": _NUMBER,
        "data": {**_TEXT, "contentEncoding": "base64"},
    },
}


class _Message(NamedTuple):
    time: float  # s
    topic: str  # without its leading slash
    schema: str
    body: dict[str, Any]


def write(dataset: Dataset, episodes: Iterable[Episode], folder: Path) -> None:
    """Write `NNNNNN.mcap` for each episode.

    Args:
        dataset: Not used: each file stands alone.
        episodes: The dataset's episodes, in order.
        folder: An empty folder.
    """
    mcap = require_module("mcap.writer", "export")
    for position, episode in enumerate(episodes):
        with (folder / f"{position:06}.mcap").open("wb") as file:
            _write_episode(mcap.Writer(file), episode)


def _write_episode(writer: Any, episode: Episode) -> None:
    orjson = require_module("orjson", "export")
    writer.start()
    writer.add_metadata("episode", {key: str(value) for key, value in episode.meta.items()})
    schema_ids = {}
    for name, properties in _SCHEMA_PROPERTIES.items():
        schema = json.dumps({"type": "object", "properties": properties})
        schema_ids[name] = writer.register_schema(name, "jsonschema", schema.encode())

    channel_ids = {}
    topics = [*map(_stream_messages, episode.values()), _control_messages(episode)]
    for time, topic, schema, body in heapq.merge(*topics, key=lambda message: message.time):
        if topic not in channel_ids:
            description = episode.manifest["streams"].get(topic, {})
            metadata = {key: json.dumps(value) for key, value in description.items()}
            channel_ids[topic] = writer.register_channel(f"/{topic}", "json", schema_ids[schema], metadata)
        nanoseconds = max(round(time * 1e9), 0)
        data = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)  # NaN is written as null
        writer.add_message(channel_ids[topic], log_time=nanoseconds, data=data, publish_time=nanoseconds)
    writer.finish()


def _stream_messages(recording: Recording) -> Iterator[_Message]:
    spec = recording.spec
    if spec.kind == "audio":
        yield from _audio_messages(recording)
        return
    for time, value in zip(recording.times, recording.iter_samples(), strict=True):
        yield _image_message(time, spec, value) if is_picture(spec) else _samples_message(time, spec.name, value)


def _audio_messages(recording: Recording) -> Iterator[_Message]:
    times = recording.times
    after_gaps = np.flatnonzero(np.diff(times) > _AUDIO_GAP / recording.spec.rate) + 1
    for run_start, run_stop in pairwise([0, *after_gaps, len(times)]):
        for first in range(run_start, run_stop, _AUDIO_CHUNK):
            chunk = recording.read_buffered(first, min(first + _AUDIO_CHUNK, run_stop))
            yield _samples_message(times[first], recording.spec.name, chunk)


def _control_messages(episode: Episode) -> Iterator[_Message]:
    if not episode.actions.size:
        return
    for step, action in enumerate(episode.actions):
        yield _samples_message(step * episode.dt, "control/action", action)
        yield _samples_message((step + 1) * episode.dt, "control/reward", episode.rewards[step])


def _samples_message(time: float, topic: str, values: Array) -> _Message:
    flat = values.ravel().astype(np.float64 if values.dtype.kind == "f" else np.int64)
    return _Message(time, topic, _SAMPLES_SCHEMA, {"values": flat})


def _image_message(time: float, spec: StreamSpec, value: Array) -> _Message:
    is_colour = spec.kind == "image"
    image = value if is_colour else value.reshape(-1, value.shape[-1])  # a skin's patches lie one under another
    seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
    body = {
        "timestamp": {"sec": seconds, "nsec": nanoseconds},
        "frame_id": spec.name,
        "width": image.shape[1],
        "height": image.shape[0],
        "step": image[0].nbytes,
        "encoding": "rgb8" if is_colour else _GREY_ENCODINGS[spec.dtype],
        "data": base64.b64encode(image.tobytes()).decode(),
    }
    return _Message(time, spec.name, _IMAGE_SCHEMA, body)
