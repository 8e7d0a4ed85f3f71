"""Novelty detection: how unlike its healthy self a stream is, whatever a classifier makes of it."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from polysense.core.arrays import Array

MAX_SAMPLES = 2000  # that the principal components are fitted to, which bounds the time

# The rest are assumed.
MAX_COMPONENTS = 24
TIME_CONSTANTS = np.array([0.05, 1.0, 5.0])  # s, of the moving averages
MAX_FROZEN_TIME = 20.0  # s, beyond which a feature that does not change counts no more
MARGIN = 1.5  # times the healthy range


class NoveltyDetector:
    """Follows six statistics of a stream's features, against their healthy ranges.

    They are: the mean of the standardised features; how far the most extreme feature is, for its healthy span; how long
    the features have been frozen; how fast they change; their Mahalanobis distance along the healthy principal
    components; and their residual across those.

    Each statistic has exponential moving averages over a moment, a second and several seconds. Novelty is the farthest
    that any of those lies from the middle of its healthy range: above 1 is outside it.

    Args:
        episodes: Each is (samples, features) of the healthy stream.
        rate: Of the stream, in Hz.
    """

    def __init__(self, episodes: Sequence[Array], rate: float) -> None:
        self._max_frozen_samples = round(MAX_FROZEN_TIME * rate)
        self._smoothing = -np.expm1(-1 / (rate * TIME_CONSTANTS))[:, None]
        # The components come from half of the data, so that the ranges cover data that they have not seen.
        first_halves = np.concatenate([episode[: len(episode) // 2 + 1] for episode in episodes])
        self._fit_features(first_halves[:: len(first_halves) // MAX_SAMPLES + 1])
        self._fit_ranges(episodes)
        self.reset()

    def reset(self) -> None:
        """Begin a new episode."""
        self._averages = np.zeros_like(self._range_middle)
        self._previous: Array | None = None
        self._frozen_samples = np.full(len(self._mean), -1, np.int32)

    def update(self, features: Array) -> float:
        """Take in one sample.

        Args:
            features: (features,).

        Returns:
            The novelty so far. Above 1 is outside the healthy ranges.
        """
        change = features - (features if self._previous is None else self._previous)
        self._previous = features
        self._frozen_samples = (self._frozen_samples + 1) * (change == 0)
        statistics = self._compute_statistics(features, change, self._frozen_samples)
        self._averages += self._smoothing * (statistics - self._mean_statistics - self._averages)
        return float((np.abs(self._averages - self._range_middle) / self._range_radius).max())

    def _fit_features(self, samples: Array) -> None:
        std = samples.std(0)
        self._mean = samples.mean(0)
        self._inverse_std = 1 / (std + 0.1 * std.mean() + 1e-9)
        spans = np.ptp(samples, axis=0)
        self._span_middle = samples.min(0) + spans / 2
        self._spans = np.maximum(spans, spans.mean() + 1e-9)

        _, singular_values, axes = np.linalg.svd((samples - self._mean) * self._inverse_std, full_matrices=False)
        variances = singular_values**2 / len(samples)
        components = min(MAX_COMPONENTS, max(len(self._mean) // 2, 1))
        self._principal_axes = axes[:components].T.copy()
        self._precisions = 1 / (variances[:components] + 1e-3 * variances[0] + 1e-12)

    def _fit_ranges(self, episodes: Sequence[Array]) -> None:
        """Compute what `update` would of each whole episode, and note the extremes."""
        statistics = []
        for episode in episodes:
            change = np.diff(episode, axis=0, prepend=episode[:1])
            steps = np.arange(len(episode), dtype=np.int32)[:, None]
            last_changed = np.maximum.accumulate(steps * (change != 0))
            statistics.append(self._compute_statistics(episode, change, steps - last_changed))
        self._mean_statistics = np.concatenate(statistics).mean(0)
        deviations = [each - self._mean_statistics for each in statistics]
        averages = np.array(  # (time constants, samples, statistics)
            [
                np.concatenate([signal.lfilter([alpha], [1, alpha - 1], each, axis=0) for each in deviations])
                for alpha in self._smoothing[:, 0]
            ]
        )
        low = averages.min(1)
        high = averages.max(1)
        self._range_middle = (high + low) / 2
        self._range_radius = MARGIN * (high - low) / 2 + 1e-6

    def _compute_statistics(self, features: Array, change: Array, frozen_samples: Array) -> Array:
        """From three arrays of (..., features) to (..., 6)."""
        standardised = (features - self._mean) * self._inverse_std
        extreme = (np.abs(features - self._span_middle) / self._spans).max(-1)
        frozen = np.minimum(frozen_samples, self._max_frozen_samples).sum(-1)
        squared_scores = (standardised @ self._principal_axes) ** 2
        squared_residual = np.abs((standardised * standardised).sum(-1) - squared_scores.sum(-1))
        distances = np.sqrt([np.abs(change).sum(-1), squared_scores @ self._precisions, squared_residual])
        return np.array([standardised.sum(-1), extreme, frozen, *distances]).T
