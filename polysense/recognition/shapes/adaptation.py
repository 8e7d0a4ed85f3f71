"""Supervised domain adaptation: predicting how stored samples would look now, from a few new ones."""

import numpy as np
from scipy import linalg

from polysense.core.arrays import Array

ITERATIONS = 3  # of matching and regression, assumed
MAX_PAIRS = 4000  # bounds the time that matching takes
RIDGE = 0.09  # for each pair, on standardised features; assumed
STD_FLOOR = 0.2  # added to both standard deviations of a standardised feature before their ratio is taken; assumed


def adapt_samples(source: Array, target: Array) -> Array:
    """Map samples from the source domain to the target domain.

    Each source feature is first shifted and scaled to match the target's. Then each target sample is paired with the
    nearest source sample of its class, and a ridge regression learns the residual. Matching and regression alternate.

    Args:
        source: (samples, features + 1): standardised features, and last the class index.
        target: (other samples, features + 1) in the same layout, from the new conditions.

    Returns:
        `source` as it would look in the target domain. It is unchanged if the two share no class.
    """
    shared_classes = np.intersect1d(source[:, -1], target[:, -1])
    if not len(shared_classes):
        return source
    target = target[np.isin(target[:, -1], shared_classes)]
    target = target[:: len(target) // MAX_PAIRS + 1]
    classes = np.unique(target[:, -1])
    source_members = [np.flatnonzero(source[:, -1] == index) for index in classes]
    target_members = [np.flatnonzero(target[:, -1] == index) for index in classes]
    source_features = source[:, :-1]
    target_features = target[:, :-1]

    source_mean, source_std = _average_moments(source_features, source_members)
    target_mean, target_std = _average_moments(target_features, target_members)
    rescaled = (source_features - source_mean) * (target_std + STD_FLOOR) / (source_std + STD_FLOOR) + target_mean

    regressors = np.pad(rescaled - target_mean, ((0, 0), (0, 1)), constant_values=1)  # the 1 is the intercept's
    nearest = np.zeros(len(target), int)
    adapted = rescaled
    for _ in range(ITERATIONS):
        for sources, targets in zip(source_members, target_members, strict=True):
            candidates = adapted[sources]
            # The squared distance, less the term that is the same for every candidate.
            distances = (candidates**2).sum(1) - 2 * target_features[targets] @ candidates.T
            nearest[targets] = sources[distances.argmin(1)]
        design = regressors[nearest]
        gram = design.T @ design + RIDGE * len(design) * np.eye(design.shape[1], dtype=design.dtype)
        residuals = target_features - rescaled[nearest]
        adapted = rescaled + regressors @ linalg.cho_solve(linalg.cho_factor(gram), design.T @ residuals)
    return np.column_stack([adapted, source[:, -1]])


def _average_moments(features: Array, members: list[Array]) -> Array:
    """(2, features): the mean and the standard deviation within a class, averaged over the classes."""
    return np.mean([[features[rows].mean(0), features[rows].std(0)] for rows in members], axis=0)
