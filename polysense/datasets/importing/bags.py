"""ROS 1 and ROS 2 bags, and MCAP files of ROS or JSON messages.

Each array, vector, quaternion or number in a topic's messages is a stream, such as `imu_angular_velocity`. A message
is timed by its header's stamp, if it has one, and otherwise by when it was logged.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError
from polysense.core.extras import require_module
from polysense.core.image_codecs import decode_image
from polysense.datasets.importing.series import Series, Take, sanitise_name

# The encodings of sensor_msgs/Image that are read: the type of a pixel's channels, and their number.
_IMAGE_ENCODINGS = {
    "rgb8": ("u1", 3),
    "bgr8": ("u1", 3),
    "mono8": ("u1", 1),
    "mono16": ("u2", 1),
    "16UC1": ("u2", 1),
    "32FC1": ("f4", 1),
}
_KIND_AND_UNIT = {3: ("image", "sRGB"), 2: ("depth", "")}  # by a sample's number of axes


class _Sample(NamedTuple):
    stream: str
    value: Array
    channels: tuple[str, ...] = ()


def read_bag(path: Path) -> list[Take]:
    """Read every numeric field of every topic. One whose size changes from message to message is left out.

    Args:
        path: A .bag, .db3 or .mcap file.

    Returns:
        One take, timed from its earliest sample.
    """
    try:
        samples, channels = _collect_samples(path)
    except Exception as error:  # the readers raise whatever they trip over
        if isinstance(error, PolysenseError) and not isinstance(error, InputError):  # a missing extra
            raise
        raise InputError(f"cannot read {path}: {str(error) or type(error).__name__}") from None
    start = min((time for stamped in samples.values() for time, _ in stamped), default=0)
    take = {}
    for stream, stamped in samples.items():
        if len({value.shape for _, value in stamped}) > 1:
            continue
        stamped.sort(key=lambda sample: sample[0])
        times = np.array([time - start for time, _ in stamped]) / 1e9
        values = np.array([value for _, value in stamped])
        kind, unit = _KIND_AND_UNIT.get(values.ndim - 1, ("series", ""))
        take[stream] = Series(values, times, kind=kind, unit=unit, channels=channels[stream])
    if not take:
        raise InputError(f"{path} holds no messages with numbers")
    return [take]


def _collect_samples(path: Path) -> tuple[dict[str, list[tuple[int, Array]]], dict[str, tuple[str, ...]]]:
    """Return, by stream, its (nanoseconds, value) pairs and its channels, which are those of its first message."""
    samples: dict[str, list[tuple[int, Array]]] = defaultdict(list)
    stream_channels: dict[str, tuple[str, ...]] = {}
    for topic, log_time, message in _read_messages(path):
        time = _get_stamp(message) or log_time
        for stream, value, channels in _flatten_message(sanitise_name(topic), message):
            expected = stream_channels.setdefault(stream, channels)
            if sorted(channels) != sorted(expected):
                continue
            if channels:  # joints may be listed in any order
                value = value[[channels.index(channel) for channel in expected]]
            samples[stream].append((time, value))
    return samples, stream_channels


def _read_messages(path: Path) -> Iterator[tuple[str, int, Any]]:
    """Yield each message's topic, log time in nanoseconds, and contents."""
    if path.suffix.lower() == ".mcap":
        with path.open("rb") as file:
            reader = require_module("mcap.reader", "bags").make_reader(file)
            if all(channel.message_encoding == "json" for channel in reader.get_summary().channels.values()):
                for _, channel, message in reader.iter_messages():
                    yield channel.topic, message.log_time, json.loads(message.data)
                return
    typesys = require_module("rosbags.typesys", "bags")
    highlevel = require_module("rosbags.highlevel", "bags")
    with highlevel.AnyReader([path], default_typestore=typesys.get_typestore(typesys.Stores.LATEST)) as bag:
        for connection, log_time, data in bag.messages():
            yield connection.topic, log_time, bag.deserialize(data, connection.msgtype)


def _get_fields(message: Any) -> dict[str, Any]:
    """Return a ROS or JSON message's fields, less its constants. A number or an array has none."""
    fields = message if isinstance(message, dict) else getattr(message, "__dict__", {})
    return {key: value for key, value in fields.items() if not (key.startswith("_") or key.isupper())}


def _get_stamp(message: Any) -> int:
    """Return the stamp in a message's header, in nanoseconds, or 0 if it has none."""
    header = _get_fields(message).get("header")
    stamp = _get_fields(_get_fields(header).get("stamp"))
    return stamp.get("sec", 0) * 10**9 + stamp.get("nanosec", stamp.get("nsec", 0))


def _flatten_message(name: str, message: Any) -> Iterator[_Sample]:
    """Yield the numeric parts of a message, or of one of its fields, each named by its path."""
    fields = _get_fields(message)
    if not fields:
        if (value := _as_numbers(message)) is not None:
            yield _Sample(name, value)
    elif "data" in fields and "format" in fields:
        yield _Sample(name, _decode_compressed_image(fields))
    elif "data" in fields and "encoding" in fields:
        yield _Sample(name, _decode_raw_image(fields))
    elif {"x", "y"} <= set(fields) <= set("wxyz"):
        axes = tuple(sorted(fields))  # so a quaternion is wxyz
        yield _Sample(name, np.array([fields[axis] for axis in axes], float), axes)
    else:
        yield from _flatten_fields(name, fields)


def _flatten_fields(name: str, fields: dict[str, Any]) -> Iterator[_Sample]:
    channel_names = fields.get("name")  # as a JointState has
    for key, field in fields.items():
        if key in ("header", "layout") or "covariance" in key:
            continue
        for sample in _flatten_message(name if key == "data" else f"{name}_{key}", field):
            if isinstance(channel_names, list) and len(channel_names) == len(sample.value):
                sample = sample._replace(channels=tuple(channel_names))
            yield sample


def _as_numbers(field: Any) -> Array | None:
    """Return a number, or a list or array of them, as an array. Anything else, or nothing, gives None."""
    is_number_list = isinstance(field, list) and all(isinstance(each, int | float) for each in field)
    if not (is_number_list or isinstance(field, int | float | np.ndarray)):
        return None
    values = np.atleast_1d(field)
    return values if values.size and values.dtype.kind in "biuf" else None


def _decode_compressed_image(fields: dict[str, Any]) -> Array:
    return decode_image(bytes(fields["data"]), f"one of its compressed images ({fields['format']})", "RGB")


def _decode_raw_image(fields: dict[str, Any]) -> Array:
    """Return (height, width, 3) RGB, or (height, width) for one channel."""
    encoding = fields["encoding"]
    if encoding not in _IMAGE_ENCODINGS:
        raise InputError(f"its images are {encoding}, and only {', '.join(_IMAGE_ENCODINGS)} can be read")
    dtype, channels = _IMAGE_ENCODINGS[encoding]
    stored_dtype = np.dtype(dtype).newbyteorder(">" if fields["is_bigendian"] else "<")
    padded_rows = fields["data"].reshape(fields["height"], -1).view(stored_dtype)
    rows = padded_rows[:, : fields["width"] * channels]
    image = rows.reshape(fields["height"], -1, channels).astype(dtype)
    if channels == 1:
        return image[..., 0]
    return image[..., ::-1] if encoding == "bgr8" else image
