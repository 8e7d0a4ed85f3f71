"""How unlike its healthy self a stream is, whatever a classifier makes of it."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from polysense.core.arrays import Array

COMPONENTS, MOST_SAMPLES = 24, 2000
TIMES = np.array([0.05, 1.0, 5.0])  # s over which the signs are averaged
STILLEST = 20.0  # s, beyond which standing still counts no more
MARGIN = 1.5  # times the healthy range


class Novelty:
    """It follows six signs in a stream's standardised features: their mean; how far the most extreme one is, for
    its healthy span; how fast they change; how long they have stood still; and how far they lie from the healthy
    ones along the healthy principal components, and across them.

    Each is averaged over a moment, a second and several seconds. Strangeness is the farthest that any of those
    lies from the middle of its healthy range: above 1 is outside it.
    """

    def __init__(self, episodes: Sequence[Array], rate: float) -> None:
        # The components come from half of the data, so that the range covers data that they have not seen.
        halves = np.concatenate([each[: len(each) // 2 + 1] for each in episodes])
        halves = halves[:: len(halves) // MOST_SAMPLES + 1]
        self._mean, self._scale = halves.mean(0), 1 / (halves.std(0) + 0.1 * halves.std(0).mean() + 1e-9)
        spans = np.ptp(halves, axis=0)
        self._centre, self._span = halves.min(0) + spans / 2, np.maximum(spans, spans.mean() + 1e-9)
        self._stillest = round(STILLEST * rate)
        variances, axes = _principal((halves - self._mean) * self._scale)
        count = min(COMPONENTS, max(len(self._mean) // 2, 1))
        self._axes, self._weights = axes[:, :count].copy(), 1 / (variances[:count] + 1e-3 * variances[0] + 1e-12)
        self._shares = -np.expm1(-1 / (rate * TIMES))[:, None]
        signs = []
        for each in episodes:
            change, ticks = np.diff(each, axis=0, prepend=each[:1]), np.arange(len(each), dtype=np.int32)[:, None]
            signs.append(self._signs(each, change, ticks - np.maximum.accumulate(ticks * (change != 0))))
        self._usual = np.concatenate(signs).mean(0)
        smoothed = np.array(
            [
                np.concatenate([signal.lfilter([share], [1, share - 1], each - self._usual, axis=0) for each in signs])
                for share in self._shares[:, 0]
            ]
        )
        low, high = smoothed.min(1), smoothed.max(1)
        self._middle, self._reach = (high + low) / 2, MARGIN * (high - low) / 2 + 1e-6
        self.reset()

    def reset(self) -> None:
        self._averages, self._last = np.zeros_like(self._middle), None
        self._still = np.full(len(self._mean), -1, np.int32)

    def update(self, features: Array) -> float:
        """The strangeness, after one more sample."""
        change = features - (features if self._last is None else self._last)
        self._still = (self._still + 1) * (change == 0)
        signs = self._signs(features, change, self._still)
        self._averages += self._shares * (signs - self._usual - self._averages)
        self._last = features  # type: ignore[assignment]
        return float((np.abs(self._averages - self._middle) / self._reach).max())

    def _signs(self, features: Array, change: Array, still: Array) -> Array:
        offset = (features - self._mean) * self._scale
        along = (offset @ self._axes) ** 2
        across = np.abs((offset * offset).sum(-1) - along.sum(-1))
        distances = np.sqrt([np.abs(change).sum(-1), along @ self._weights, across])
        extreme = (np.abs(features - self._centre) / self._span).max(-1)
        return np.array([offset.sum(-1), extreme, np.minimum(still, self._stillest).sum(-1), *distances]).T


def _principal(centred: Array) -> tuple[Array, Array]:
    """Variances and axes, the largest first."""
    _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
    return sizes**2 / len(centred), axes.T
