"""Figures with 95% intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from polysense.core.arrays import Array


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3g}" + (f" ({self.low:.3g} to {self.high:.3g})" if self.low < self.high else "")


def exactly(value: float) -> Estimate:
    """A figure that has no sampling error, or whose error was not estimated."""
    return Estimate(value, value, value)


def mean_of(groups: Sequence[Array], block: int = 1, scale: float = 1.0) -> Estimate:
    """The mean over groups of each one's mean. Within a group, runs of `block` values are resampled together,
    since neighbours in time are not independent."""
    rng, draws = np.random.default_rng(0), []
    for group in groups:
        blocks = np.array([each.mean() for each in np.array_split(group, max(len(group) // block, 1))])
        draws.append(rng.choice(blocks, (2000, len(blocks))).mean(1))
    value = np.mean([np.mean(group) for group in groups])
    low, high = np.quantile(np.mean(draws, axis=0), [0.025, 0.975])
    return Estimate(*(scale * float(each) for each in (value, min(low, value), max(high, value))))


def percent(hits: Sequence[Array], block: int = 1) -> Estimate:
    return mean_of(hits, block, 100.0)


def proportion(hits: Sequence[bool] | Array) -> Estimate:
    """The percentage of independent trials that hit, with Wilson's interval."""
    low, high = stats.binomtest(int(np.sum(hits)), len(hits)).proportion_ci(method="wilson")
    return Estimate(100 * float(np.mean(hits)), 100 * low, 100 * high)


def rate_of(count: int, exposure: float) -> Estimate:
    """Events for each unit of exposure, with the exact Poisson interval."""
    low, high = stats.gamma.ppf(0.025, count) if count else 0.0, stats.gamma.ppf(0.975, count + 1)
    return Estimate(count / exposure, float(low) / exposure, float(high) / exposure)
