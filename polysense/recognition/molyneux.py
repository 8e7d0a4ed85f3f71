"""The Molyneux check of Miralles et al. (2022), and two ways to turn its flickering answer into an alarm."""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np
from scipy import signal

from polysense.core.arrays import Array
from polysense.core.errors import check_range

ORDER, LOW, HIGH = 6, 0.2, 0.8


def agree(first: Set[Any], second: Set[Any]) -> bool:
    """Whether two senses' claims share a class. So ignorance is a mismatch, and a confusion need not be."""
    return not first.isdisjoint(second)


def mismatch_durations(matches: Sequence[bool] | Array) -> Array:
    """The length in samples of each run of mismatches."""
    edges = np.flatnonzero(np.diff(np.concatenate([[True], np.asarray(matches, bool), [True]])))
    return edges[1::2] - edges[::2]


def cutoff(durations: Sequence[float] | Array, rate: float) -> float:
    """Hz: a decade below the frequency of a healthy mismatch that is one SD longer than the mean."""
    return rate / (10 * float(np.mean(durations) + np.std(durations) if len(durations) else 1))


class Butterworth:
    """The paper's alarm: a causal low-pass filter, then hysteresis. `level` is its output; 1 is agreement."""

    def __init__(self, cutoff: float, rate: float) -> None:
        check_range("the cut-off in Hz", cutoff, 1e-5 * rate, 0.49 * rate)
        sections = signal.butter(ORDER, cutoff, fs=rate, output="sos")
        self._sections, self._state = sections.tolist(), signal.sosfilt_zi(sections).tolist()
        self.level, self.alarm = 1.0, False

    def update(self, match: bool, strangeness: float = 0.0) -> bool:
        level = float(match)
        for (b0, b1, b2, _, a1, a2), state in zip(self._sections, self._state, strict=True):
            given, level = level, b0 * level + state[0]
            state[:] = b1 * given - a1 * level + state[1], b2 * given - a2 * level
        self.level, self.alarm = level, level <= HIGH if self.alarm else level < LOW
        return self.alarm


class Cusum:
    """Two running sums of mismatches, either of which raises the alarm when it is full.

    One counts mismatches while a sense's input is strange, and fills in `haste` samples. While the input is wildly
    strange a match counts a little too, since a blind classifier is right by luck whenever its pet answer is in
    hand. The other counts every mismatch less every match, and fills in `patience`. The alarm ends when both are
    empty.
    """

    WILD = 2.0  # strangeness
    LUCKY, FORGIVEN = 1 / 3, -1 / 8  # what a wildly strange match counts, and any other sample

    def __init__(self, haste: float, patience: float) -> None:
        self._haste, self._patience, self._quick, self._slow = haste, patience, 0.0, 0.0
        self.level, self.alarm = 1.0, False

    def update(self, match: bool, strangeness: float = 0.0) -> bool:
        count = 1 if strangeness > 1 and not match else self.LUCKY if strangeness > self.WILD else self.FORGIVEN
        self._quick = min(max(self._quick + count, 0), self._haste)
        self._slow = min(max(self._slow + (-1 if match else 1), 0), self._patience)
        self.level = 1 - max(self._quick / self._haste, self._slow / self._patience)
        self.alarm = self.level < 1 if self.alarm else self.level <= 0
        return self.alarm


def worst_excess(matches: Sequence[bool] | Array) -> int:
    """The most by which mismatches outnumber matches in any stretch."""
    sums = np.cumsum([0, *np.where(matches, -1, 1)])
    return int((sums - np.minimum.accumulate(sums)).max())
