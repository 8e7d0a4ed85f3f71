"""What a reader makes of a file: one or more takes, each of some streams."""

import re
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array

TIME_NAME = re.compile(r"(t|time|times|timestamp|timestamps|secs?|seconds|millis|micros|elapsed|date_?time)(_\w+)?")
_SECONDS = {"ms": 1e-3, "millis": 1e-3, "us": 1e-6, "µs": 1e-6, "micros": 1e-6, "ns": 1e-9, "min": 60.0}


@dataclass(frozen=True)
class Series:
    values: Array  # time first
    times: Array | None = None  # s, from any start
    rate: float | None = None
    kind: str = "series"
    unit: str = ""
    channels: tuple[str, ...] = ()

    @property
    def known_rate(self) -> float | None:
        if self.rate or self.times is None or len(self.times) < 2:
            return self.rate
        steps = np.diff(self.times)
        return float(f"{1 / np.median(steps[steps > 0]):.6g}") if steps.any() else None


Take = dict[str, Series]


def plain_name(text: str) -> str:
    """As a stream may be called."""
    return re.sub(r"[^a-z0-9µ]+", "_", text.lower()).strip("_")


def seconds_in(name: str) -> float:
    """The unit of a column such as `time (ms)`. With none, it is seconds."""
    return _SECONDS.get(plain_name(name).rpartition("_")[2], 1.0)
