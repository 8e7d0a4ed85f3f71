"""What a reader makes of a file: one take for each trial in it, and in a take a time series for each stream."""

import re
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array

# The names, after `sanitise_name`, of a column or an array that holds times. A unit may follow.
TIME_NAME = re.compile(r"(t|time|times|timestamp|timestamps|secs?|seconds|millis|micros|elapsed|date_?time)(_\w+)?")
_SECONDS_PER_UNIT = {"ms": 1e-3, "millis": 1e-3, "us": 1e-6, "µs": 1e-6, "micros": 1e-6, "ns": 1e-9, "min": 60.0}


@dataclass(frozen=True)
class Series:
    """One stream, as a file holds it.

    Attributes:
        values: (samples, ...), time first.
        times: (samples,) seconds from any origin, if the file gives them.
        rate: The sample rate in Hz, if the file gives it.
        kind: How to display it, as in `StreamSpec`.
        unit: The values' unit, or "" if it is unknown.
        channels: Names along the first axis of a sample, if it has them.
    """

    values: Array
    times: Array | None = None
    rate: float | None = None
    kind: str = "series"
    unit: str = ""
    channels: tuple[str, ...] = ()

    @property
    def known_rate(self) -> float | None:
        """The sample rate in Hz: as given, or else from the median interval, to six figures. None if neither."""
        if self.rate or self.times is None or len(self.times) < 2:
            return self.rate
        intervals = np.diff(self.times)
        if not intervals.any():
            return None
        rate = 1 / np.median(intervals[intervals > 0])
        return float(f"{rate:.6g}")


Take = dict[str, Series]  # the streams of one trial, by name


def sanitise_name(text: str) -> str:
    """Turn a heading, topic or path into a stream's name: lower case, with underscores between words.

    Args:
        text: Such as "/imu/Data" or "Time (ms)".
    """
    return re.sub(r"[^a-z0-9µ]+", "_", text.lower()).strip("_")


def parse_time_unit(name: str) -> float:
    """Return the seconds in one unit of a column of times.

    Args:
        name: Its heading, such as "time (ms)". With no unit at its end, it is in seconds.
    """
    last_word = sanitise_name(name).rpartition("_")[2]
    return _SECONDS_PER_UNIT.get(last_word, 1.0)
