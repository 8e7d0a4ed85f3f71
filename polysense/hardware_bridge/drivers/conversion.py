"""From what a board reads to a stream's unit."""

from collections.abc import Sequence

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError

Numbers = float | Sequence[float]


def per_channel(name: str, given: Numbers, channels: int) -> Array:
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        values = np.full(1, np.nan)
    if values.size not in (1, channels) or not np.isfinite(values).all():
        raise InputError(f"{name} must be one number, or one for each of {channels} channels, not {given!r}")
    return values.ravel()


class Resting:
    """A resting level: the one `given`, or else the median of the first `count` samples. It is measured only once, so
    that a device that reconnects in the middle of a touch or a smell is not zeroed on it."""

    def __init__(self, name: str, given: Numbers | None, channels: int, count: int) -> None:
        self.level = None if given is None else per_channel(name, given, channels)
        self._count, self._first = max(count, 1), []  # type: ignore[var-annotated]

    def __call__(self, sample: Array) -> Array | None:
        """None while it is still being measured."""
        if self.level is None and np.isfinite(sample).all():
            self._first.append(sample)
            self.level = np.median(self._first, 0) if len(self._first) >= self._count else None
        return self.level
