"""From what a board reads to a stream's unit."""

from collections.abc import Sequence

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError

Numbers = float | Sequence[float]


def check_per_channel(name: str, given: Numbers, channels: int) -> Array:
    """Turn a setting into an array that broadcasts over the channels.

    Args:
        name: The setting, for the error message.
        given: One number, or one for each channel.
        channels: How many there are.

    Returns:
        (1,) or (channels,) floats.

    Raises:
        InputError: It has another length, or is not finite numbers.
    """
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        values = np.full(1, np.nan)
    if values.size not in (1, channels) or not np.isfinite(values).all():
        raise InputError(f"{name} must be one number, or one for each of {channels} channels, not {given!r}")
    return values.ravel()


class Baseline:
    """A sensor's resting level: the one given, or else the median of its first samples.

    It is measured only once, so that a device that reconnects in the middle of a touch or a smell is not zeroed on it.

    Args:
        name: The setting, for error messages.
        given: One number or one for each channel, or None to measure it.
        channels: How many there are.
        count: How many samples to measure it over.

    Attributes:
        level: (1,) or (channels,) in the samples' unit, or None while it is being measured.
    """

    def __init__(self, name: str, given: Numbers | None, channels: int, count: int) -> None:
        self.level = None if given is None else check_per_channel(name, given, channels)
        self._count = max(count, 1)
        self._samples: list[Array] = []

    def update(self, sample: Array) -> Array | None:
        """Take the next sample.

        Args:
            sample: (channels,) readings. One that is not finite is left out.

        Returns:
            `level`.
        """
        if self.level is None and np.isfinite(sample).all():
            self._samples.append(sample)
            if len(self._samples) >= self._count:
                self.level = np.median(self._samples, 0)
        return self.level
