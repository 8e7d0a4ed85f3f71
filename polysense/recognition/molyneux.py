"""The Molyneux check of Miralles et al. (2022), and two detectors that turn its flickering answer into an alarm."""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np
from scipy import signal

from polysense.core.arrays import Array
from polysense.core.errors import check_range

# The paper's filter and hysteresis.
FILTER_ORDER = 6
ALARM_ON_LEVEL = 0.2
ALARM_OFF_LEVEL = 0.8

# The CUSUM's, all assumed.
EXTREME_NOVELTY = 2.0
EXTREME_MATCH_INCREMENT = 1 / 3  # of the fast sum, for a match at extreme novelty
NORMAL_INCREMENT = -1 / 8  # of the fast sum, for a sample that is no evidence of a fault


def claims_match(first: Set[Any], second: Set[Any]) -> bool:
    """Check whether two senses claim a class in common. So ignorance is a mismatch, and a confusion need not be.

    Args:
        first: The classes that one sense claims.
        second: Those that the other claims.
    """
    return not first.isdisjoint(second)


def measure_mismatch_durations(matches: Sequence[bool] | Array) -> Array:
    """Measure each run of mismatches.

    Args:
        matches: (samples,) results of the check.

    Returns:
        (runs,) lengths, in samples.
    """
    changes = np.flatnonzero(np.diff(np.concatenate([[True], np.asarray(matches, bool), [True]])))
    return changes[1::2] - changes[::2]


def measure_worst_excess(matches: Sequence[bool] | Array) -> int:
    """Find the most by which mismatches outnumber matches in any interval.

    Args:
        matches: (samples,) results of the check.

    Returns:
        The excess, in samples.
    """
    cumulative = np.cumsum([0, *np.where(matches, -1, 1)])
    return int((cumulative - np.minimum.accumulate(cumulative)).max())


def choose_cutoff(durations: Sequence[float] | Array, rate: float) -> float:
    """Put the filter's cut-off a decade below the frequency of a mismatch that is one SD longer than the mean.

    Args:
        durations: Of healthy mismatches, in samples.
        rate: Of the samples, in Hz.

    Returns:
        The cut-off, in Hz.
    """
    long_mismatch = float(np.mean(durations) + np.std(durations)) if len(durations) else 1.0
    return rate / (10 * long_mismatch)


class Butterworth:
    """The paper's detector: a causal low-pass filter of the matches, and then hysteresis.

    Args:
        cutoff: In Hz.
        rate: Of the samples, in Hz.

    Attributes:
        level: The filter's output, where 1 is agreement.
        alarm: Whether the alarm is raised.
    """

    def __init__(self, cutoff: float, rate: float) -> None:
        check_range("the cut-off in Hz", cutoff, 1e-5 * rate, 0.49 * rate)
        sections = signal.butter(FILTER_ORDER, cutoff, fs=rate, output="sos")
        self._sections = sections.tolist()
        self._states = signal.sosfilt_zi(sections).tolist()  # settled at agreement
        self.level = 1.0
        self.alarm = False

    def update(self, match: bool, novelty: float = 0.0) -> bool:
        """Take in one sample.

        Args:
            match: Whether the senses agree.
            novelty: Unused. It is here so that the two detectors are interchangeable.

        Returns:
            Whether the alarm is raised.
        """
        value = float(match)
        for (b0, b1, b2, _, a1, a2), state in zip(self._sections, self._states, strict=True):
            output = b0 * value + state[0]  # transposed direct form II
            state[0] = b1 * value - a1 * output + state[1]
            state[1] = b2 * value - a2 * output
            value = output
        self.level = value
        self.alarm = value <= ALARM_OFF_LEVEL if self.alarm else value < ALARM_ON_LEVEL
        return self.alarm


class Cusum:
    """Two cumulative sums of mismatches. The alarm is raised when either is full, and ends when both are empty.

    The fast sum counts mismatches while a sense's input is novel. While the input is extremely novel a match counts a
    little too, since a blind classifier is right by luck whenever its favourite answer is in hand. The slow sum counts
    every mismatch less every match.

    Args:
        fast_limit: The samples that fill the fast sum.
        slow_limit: The samples that fill the slow sum.

    Attributes:
        level: 1 while both sums are empty, and 0 when one is full.
        alarm: Whether the alarm is raised.
    """

    def __init__(self, fast_limit: float, slow_limit: float) -> None:
        self._fast_limit = fast_limit
        self._slow_limit = slow_limit
        self._fast_sum = 0.0
        self._slow_sum = 0.0
        self.level = 1.0
        self.alarm = False

    def update(self, match: bool, novelty: float = 0.0) -> bool:
        """Take in one sample.

        Args:
            match: Whether the senses agree.
            novelty: The greater of the two streams'. Above 1 is outside anything healthy.

        Returns:
            Whether the alarm is raised.
        """
        if novelty > 1 and not match:
            increment = 1.0
        elif novelty > EXTREME_NOVELTY:
            increment = EXTREME_MATCH_INCREMENT
        else:
            increment = NORMAL_INCREMENT
        self._fast_sum = min(max(self._fast_sum + increment, 0), self._fast_limit)
        self._slow_sum = min(max(self._slow_sum + (-1 if match else 1), 0), self._slow_limit)
        self.level = 1 - max(self._fast_sum / self._fast_limit, self._slow_sum / self._slow_limit)
        self.alarm = self.level < 1 if self.alarm else self.level <= 0
        return self.alarm
