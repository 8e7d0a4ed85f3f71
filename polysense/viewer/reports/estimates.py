"""Statistics with 95% confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from polysense.core.arrays import Array

BOOTSTRAP_RESAMPLES = 2000
LOWER_QUANTILE = 0.025
UPPER_QUANTILE = 0.975


class Estimate(NamedTuple):
    """A point estimate and its 95% confidence interval, all in one unit.

    Attributes:
        value: The estimate.
        low: The interval's lower end.
        high: Its upper end.
    """

    value: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        """Wrap a figure that has no sampling error, or whose error was not estimated.

        Args:
            value: The figure.

        Returns:
            An estimate whose interval has no width.
        """
        return cls(value, value, value)

    def __str__(self) -> str:
        if self.low < self.high:
            return f"{self.value:.3g} ({self.low:.3g} to {self.high:.3g})"
        return f"{self.value:.3g}"


def estimate_mean(groups: Sequence[Array], block: int = 1, scale: float = 1.0) -> Estimate:
    """Estimate the mean of the groups' means, by a stratified block bootstrap.

    Args:
        groups: One (values,) array for each group, such as a class. Each has the same weight.
        block: How many consecutive values are resampled together, since neighbours in time are not independent.
        scale: A factor for the result, which changes its unit.

    Returns:
        The mean, with its percentile interval.
    """
    rng = np.random.default_rng(0)
    resampled_means = []
    for group in groups:
        block_means = np.array([part.mean() for part in np.array_split(group, max(len(group) // block, 1))])
        resampled_means.append(rng.choice(block_means, (BOOTSTRAP_RESAMPLES, len(block_means))).mean(axis=1))
    value = float(np.mean([np.mean(group) for group in groups]))
    low, high = np.quantile(np.mean(resampled_means, axis=0), [LOWER_QUANTILE, UPPER_QUANTILE]).tolist()
    return Estimate(scale * value, scale * min(low, value), scale * max(high, value))


def estimate_percent(groups: Sequence[Array], block: int = 1) -> Estimate:
    """Estimate a percentage, such as a balanced accuracy, as `estimate_mean` does.

    Args:
        groups: One (values,) array for each group, of booleans or of shares from 0 to 1.
        block: How many consecutive values are resampled together.

    Returns:
        The mean in %.
    """
    return estimate_mean(groups, block, 100.0)


def estimate_proportion(successes: Sequence[bool] | Array) -> Estimate:
    """Estimate a binomial proportion.

    Args:
        successes: Whether each independent trial succeeded.

    Returns:
        The successes in %, with Wilson's interval.
    """
    low, high = stats.binomtest(int(np.sum(successes)), len(successes)).proportion_ci(method="wilson")
    return Estimate(100 * float(np.mean(successes)), 100 * low, 100 * high)


def estimate_median(values: Array) -> Estimate:
    """Estimate a median.

    Args:
        values: (values,) independent measurements.

    Returns:
        The median, with a distribution-free interval between two order statistics.
    """
    ordered = np.sort(values)
    rank = max(int(stats.binom.ppf(LOWER_QUANTILE, len(values), 0.5)), 1)
    return Estimate(float(np.median(values)), float(ordered[rank - 1]), float(ordered[-rank]))


def estimate_rate(count: int, exposure: float) -> Estimate:
    """Estimate the rate of a Poisson process.

    Args:
        count: The events that were seen.
        exposure: How long they were watched for, in any unit.

    Returns:
        Events for each unit of exposure, with the exact interval.
    """
    low = stats.gamma.ppf(LOWER_QUANTILE, count) if count else 0.0
    high = stats.gamma.ppf(UPPER_QUANTILE, count + 1)
    return Estimate(count / exposure, float(low) / exposure, float(high) / exposure)
