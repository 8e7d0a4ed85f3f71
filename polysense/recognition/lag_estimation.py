"""Estimating the lag between two streams of one event from their content, and compensating for it."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from polysense.core.arrays import Array

# All are assumed.
CONTEXT = 0.6  # s of the first stream, on each side of a moment, from which the second is predicted
HISTORY = 30.0  # s that are cross-correlated
MIN_HISTORY_FRACTION = 0.6  # of it that an estimate needs
ESTIMATION_PERIOD = 1.0  # s
MIN_CORRELATION = 0.3  # streams whose activities correlate less than this cannot be aligned
MIN_RELATIVE_CORRELATION = 0.5  # at a new lag, as a fraction of the healthy streams' correlation
MIN_RELATIVE_IMPROVEMENT = 0.15  # over the present lag, as a fraction of that too
TRACKING_RANGE = 2  # samples either way by which a known lag may drift at each estimate


class Aligner:
    """Finds the lag between two streams, and delays the earlier one.

    From healthy episodes, a ridge regression learns to predict how fast the second stream changes from how the first
    does. The lag is the shift at which that prediction correlates best with the truth.

    Args:
        episodes: Pairs of (samples, features) streams that are in step.
        rate: Of both streams, in Hz.
        max_lag: The largest lag to look for, either way, in s.

    Attributes:
        lag: In samples, positive while the second stream is late.
        correlation: Between prediction and truth in the healthy episodes.
    """

    def __init__(self, episodes: Sequence[tuple[Array, Array]], rate: float, max_lag: float = 3.0) -> None:
        self._context = max(round(CONTEXT * rate), 1)
        self._max_lag = max(round(max_lag * rate), 1)
        self._period = max(round(ESTIMATION_PERIOD * rate), 1)
        self._capacity = round(HISTORY * rate) + 2 * (self._max_lag + self._context)
        self._activities: deque[Array] = deque(maxlen=self._capacity)
        self._delay_line: deque[tuple[Array, Array]] = deque(maxlen=self._max_lag + 1)
        self._steps = 0
        self.lag = 0
        self.correlation = 0.0
        self._fit(episodes)

    def reset(self) -> None:
        """Begin a new episode. The lag and the evidence for it are kept."""
        self._delay_line.clear()

    def update(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Take in a sample of each stream.

        Args:
            first: (features,) of the first stream.
            second: (features,) of the second.

        Returns:
            The newest pair of samples that belong together.
        """
        if self.correlation < MIN_CORRELATION:
            return first, second
        if self._delay_line:
            last_first, last_second = self._delay_line[-1]
            activities = [_measure_activity(first - last_first), _measure_activity(second - last_second)]
            self._activities.append(np.array(activities))
        self._delay_line.append((first, second))
        self._steps += 1
        if self._steps % self._period == 0 and len(self._activities) > self._capacity * MIN_HISTORY_FRACTION:
            self._estimate_lag()
        delay = min(abs(self.lag), len(self._delay_line) - 1)
        delayed_first, delayed_second = self._delay_line[-1 - delay]
        return (delayed_first, second) if self.lag > 0 else (first, delayed_second)

    def _fit(self, episodes: Sequence[tuple[Array, Array]]) -> None:
        regressions = [
            self._build_regression(
                _measure_activity(np.diff(first, axis=0)), _measure_activity(np.diff(second, axis=0))
            )
            for first, second in episodes
            if len(first) - 1 > 2 * self._context
        ]
        if not regressions:
            return
        design, targets = (np.concatenate(parts) for parts in zip(*regressions, strict=True))
        design = design - design.mean(0)
        gram = design.T @ design
        ridge = 0.01 * np.trace(gram) / len(gram) + 1e-12
        self._coefficients = np.linalg.solve(gram + ridge * np.eye(len(gram)), design.T @ targets)
        self.correlation = float(_normalise(design @ self._coefficients) @ _normalise(targets))

    def _build_regression(self, first: Array, second: Array) -> tuple[Array, Array]:
        """From (samples, 2) activities: the first's about each moment, and the second's total at that moment."""
        windows = sliding_window_view(first, 2 * self._context + 1, axis=0)
        return windows.reshape(len(windows), -1), second[self._context : -self._context].sum(1)

    def _estimate_lag(self) -> None:
        first, second = np.array(self._activities).transpose(1, 0, 2)
        design, targets = self._build_regression(first, second)
        prediction = _normalise((design @ self._coefficients)[self._max_lag : -self._max_lag])
        correlations = _normalise(sliding_window_view(targets, len(prediction))) @ prediction  # from -max_lag up
        present = self._max_lag + self.lag
        good_enough = MIN_RELATIVE_CORRELATION * self.correlation
        clearly_better = correlations[present] + MIN_RELATIVE_IMPROVEMENT * self.correlation
        if correlations.max() > max(good_enough, clearly_better):
            self.lag = int(correlations.argmax()) - self._max_lag
        elif self.lag:  # once the streams are known to be out of step, any better estimate nearby is welcome
            start = max(present - TRACKING_RANGE, 0)
            self.lag = start + int(correlations[start : present + TRACKING_RANGE + 1].argmax()) - self._max_lag


def _measure_activity(change: Array) -> Array:
    """From (..., features) changes to (..., 2): how much the features rose, and how much they fell."""
    total = np.abs(change).sum(-1)
    net = change.sum(-1)
    return np.sqrt(np.abs(np.array([total + net, total - net]).T))


def _normalise(values: Array) -> Array:
    """Zero mean and unit norm along the last axis, so that a dot product is a correlation."""
    centred = values - values.mean(-1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12)
