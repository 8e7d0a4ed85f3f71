"""Finding that two streams of one event are out of step, from what is in them, and putting them back."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from polysense.core.arrays import Array

CONTEXT, MEMORY, EVERY = 0.6, 30.0, 1.0  # s
RELATED = 0.3  # streams whose activities correlate less than this cannot be aligned
# A new lag must fit at least this share as well as healthy streams do, and beat the present lag by this share.
GOOD, BETTER = 0.5, 0.15


class Aligner:
    """From healthy episodes, it learns to foretell how fast the second stream changes from how the first does.
    The lag is the shift at which that forecast fits best, up to `longest` seconds either way.

    `lag` is in samples, and is positive while the second stream is late.
    """

    def __init__(self, episodes: Sequence[tuple[Array, Array]], rate: float, longest: float = 3.0) -> None:
        self._context, self._longest, self._every = (max(round(s * rate), 1) for s in (CONTEXT, longest, EVERY))
        pairs = [tuple(_activity(each[1:] - each[:-1]) for each in episode) for episode in episodes]
        pairs = [self._paired(*pair) for pair in pairs if len(pair[0]) > 2 * self._context]
        self.fit = 0.0
        if pairs:
            given, wanted = (np.concatenate(each) for each in zip(*pairs, strict=True))
            given = given - given.mean(0)
            squares = given.T @ given
            ridge = (0.01 * np.trace(squares) / len(squares) + 1e-12) * np.eye(len(squares))
            self._weights = np.linalg.solve(squares + ridge, given.T @ wanted)
            self.fit = float(_standard(given @ self._weights) @ _standard(wanted))
        self._history: deque[Array] = deque(maxlen=round(MEMORY * rate) + 2 * (self._longest + self._context))
        self._recent: deque[tuple[Array, Array]] = deque(maxlen=self._longest + 1)
        self.lag = self._count = 0

    def reset(self) -> None:
        """A new episode begins. The lag and the evidence for it are kept."""
        self._recent.clear()

    def update(self, first: Array, second: Array) -> tuple[Array, Array]:
        """The newest pair of samples that belong together."""
        if self.fit < RELATED:
            return first, second
        if self._recent:
            last = self._recent[-1]
            self._history.append(np.array([_activity(first - last[0]), _activity(second - last[1])]))
        self._recent.append((first, second))
        self._count += 1
        if self._count % self._every == 0 and len(self._history) > (self._history.maxlen or 0) * 0.6:
            self._reconsider()
        earlier = self._recent[max(-1 - abs(self.lag), -len(self._recent))]
        return (earlier[0], second) if self.lag > 0 else (first, earlier[1])

    def _paired(self, first: Array, second: Array) -> tuple[Array, Array]:
        around = sliding_window_view(first, 2 * self._context + 1, axis=0)
        return around.reshape(len(around), -1), second[self._context : -self._context].sum(1)

    def _reconsider(self) -> None:
        given, wanted = self._paired(*np.array(self._history).transpose(1, 0, 2))
        forecast = _standard((given @ self._weights)[self._longest : -self._longest])
        fits = _standard(sliding_window_view(wanted, len(forecast))) @ forecast
        if fits.max() > max(GOOD * self.fit, fits[self._longest + self.lag] + BETTER * self.fit):
            self.lag = int(fits.argmax()) - self._longest
        elif self.lag:  # once it is known to be out of step, any better figure is welcome
            near = slice(max(self._longest + self.lag - 2, 0), self._longest + self.lag + 3)
            self.lag = near.start + int(fits[near].argmax()) - self._longest


def _activity(change: Array) -> Array:
    """How much the features rose, and how much they fell."""
    size, net = np.abs(change).sum(-1), change.sum(-1)
    return np.sqrt(np.abs(np.array([size + net, size - net]).T))


def _standard(values: Array) -> Array:
    centred = values - values.mean(-1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12)
