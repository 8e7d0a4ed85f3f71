"""ROS 1 and ROS 2 bags, and MCAP files of ROS or JSON messages.

Each array, vector, quaternion or number in a topic's messages is a stream, such as `imu_angular_velocity`. A message
is timed by its header's stamp, if it has one, and otherwise by when it was logged.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.extras import require_module
from polysense.datasets.importing.series import Series, Take, plain_name

_PIXELS = {"rgb8": "u1", "bgr8": "u1", "mono8": "u1", "mono16": "u2", "16UC1": "u2", "32FC1": "f4"}


def _messages(path: Path) -> Iterator[tuple[str, int, Any]]:
    """Topic, nanoseconds and message."""
    if path.suffix.lower() == ".mcap":
        with path.open("rb") as file:
            reader = require_module("mcap.reader", "hardware").make_reader(file)
            if all(each.message_encoding == "json" for each in reader.get_summary().channels.values()):
                yield from ((c.topic, m.log_time, json.loads(m.data)) for _, c, m in reader.iter_messages())
                return
    types = require_module("rosbags.typesys", "hardware")
    with require_module("rosbags.highlevel").AnyReader(
        [path], default_typestore=types.get_typestore(types.Stores.LATEST)
    ) as bag:
        yield from ((each.topic, time, bag.deserialize(data, each.msgtype)) for each, time, data in bag.messages())


def _fields(message: Any) -> dict[str, Any]:
    found = message if isinstance(message, dict) else getattr(message, "__dict__", {})
    return {key: value for key, value in found.items() if not (key.startswith("_") or key.isupper())}


def _picture(fields: dict[str, Any]) -> Array:
    if "format" in fields:
        return cv2.imdecode(fields["data"], cv2.IMREAD_COLOR_RGB)
    if (encoding := fields["encoding"]) not in _PIXELS:
        raise InputError(f"its pictures are {encoding}, and only {', '.join(_PIXELS)} can be read")
    kind = np.dtype(_PIXELS[encoding]).newbyteorder(">" if fields["is_bigendian"] else "<")
    rows, depth = fields["data"].reshape(fields["height"], -1).view(kind), 3 if "g" in encoding else 1
    picture = rows[:, : fields["width"] * depth].reshape(fields["height"], -1, depth).astype(_PIXELS[encoding])
    return picture[..., :: -1 if encoding == "bgr8" else 1] if depth == 3 else picture[..., 0]


def _leaves(name: str, message: Any) -> Iterator[tuple[str, Array, tuple[str, ...]]]:
    """Name, value and channels."""
    fields = _fields(message)
    if "data" in fields and ("encoding" in fields or "format" in fields):
        yield name, _picture(fields), ()
    elif {"x", "y"} <= set(fields) <= set("wxyz"):
        axes = tuple(sorted(fields))  # so a quaternion is wxyz
        yield name, np.array([fields[axis] for axis in axes], float), axes
    elif fields:
        for key, value in fields.items():
            if key not in ("header", "layout") and "covariance" not in key:
                for leaf, values, channels in _leaves(name if key == "data" else f"{name}_{key}", value):
                    names = fields.get("name")
                    if isinstance(names, list) and len(names) == len(values):  # as joint states have
                        channels = tuple(names)
                    yield leaf, values, channels
    elif isinstance(message, int | float | list | np.ndarray):
        values = (
            np.atleast_1d(message)
            if not isinstance(message, list) or all(isinstance(e, int | float) for e in message)
            else np.zeros(0)
        )
        if values.size and values.dtype.kind in "biuf":
            yield name, values, ()


def read_bag(path: Path) -> list[Take]:
    samples: dict[str, list[tuple[int, Array]]] = defaultdict(list)
    channels: dict[str, tuple[str, ...]] = {}
    try:
        for topic, logged, message in _messages(path):
            stamp = _fields(_fields(_fields(message).get("header")).get("stamp"))
            time = stamp.get("sec", 0) * 10**9 + stamp.get("nanosec", stamp.get("nsec", 0)) or logged
            for name, values, own in _leaves(plain_name(topic), message):
                first = channels.setdefault(name, own)
                if sorted(own) == sorted(first):  # joints may be listed in any order
                    samples[name].append((time, values[[own.index(each) for each in first]] if own else values))
    except Exception as error:
        if type(error).__module__.startswith("polysense") and not isinstance(error, InputError):
            raise
        raise InputError(f"cannot read {path}: {error or type(error).__name__}") from None
    start, take = min((time for each in samples.values() for time, _ in each), default=0), {}
    for name, timed in samples.items():
        if len({values.shape for _, values in timed}) == 1:  # one whose size changes is not a stream
            times, frames = zip(*sorted(timed, key=lambda each: each[0]), strict=True)
            kind, unit = (
                ("image", "sRGB") if frames[0].ndim == 3 else ("depth" if frames[0].ndim == 2 else "series", "")
            )
            take[name] = Series(np.array(frames), (np.array(times) - start) / 1e9, None, kind, unit, channels[name])
    if not take:
        raise InputError(f"{path} holds no messages with numbers")
    return [take]
