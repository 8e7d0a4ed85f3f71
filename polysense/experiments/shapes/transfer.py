"""Classifiers that are trained on simulation alone, and tested on a person's recordings."""

from itertools import product
from typing import Any

import numpy as np

from polysense.assets.geometry.sides import PADS
from polysense.core.arrays import Array
from polysense.experiments.shapes.recordings import Series

PADS_PER_SIDE = 4
# (24, 3): multiplying by it averages the eight pads on the two sides that face along each axis.
AXIS_MEANS = np.eye(3)[np.abs(PADS).argmax(axis=1)] / (2 * PADS_PER_SIDE)
# (8, 24): each pad's mirror image, under each of the eight reflections that leave every shape as it is.
MIRRORS = np.array([(PADS[:, None] * signs == PADS).all(axis=2).argmax(axis=1) for signs in product((1, -1), repeat=3)])
SINGLE_AXIS_MIRRORS = (1, 2, 4)  # the rows of `MIRRORS` that reflect z, y and x alone
ACTIVITY_FLOOR = 0.03  # added to the share of pads that are on, before dividing by it
SHRINKAGE = 0.2  # of the discriminant analysis's covariance


def compute_summaries(pads: Array, length: int, stride: int = 1) -> Array:
    """Describe each window of a sequence by statistics that no reflection changes.

    For the sides along each axis they are how much the pads are on and, relative to that: how often they switch, how
    often a pad's image in each mirror is on with it, and how often all four of a side are.

    Args:
        pads: (samples, 24) booleans.
        length: Samples in a window.
        stride: Samples from one window to the next.

    Returns:
        (windows, features).
    """
    switched = np.zeros(pads.shape, bool)
    switched[1:] = pads[1:] != pads[:-1]
    on_with_mirror = [pads & pads[:, MIRRORS[mirror]] for mirror in SINGLE_AXIS_MIRRORS]
    whole_side = pads.reshape(len(pads), -1, PADS_PER_SIDE).all(axis=2).repeat(PADS_PER_SIDE, axis=1)
    events = np.stack([pads, switched, *on_with_mirror, whole_side], axis=1) @ AXIS_MEANS  # (samples, events, axes)

    totals = np.pad(events, ((1, 0), (0, 0), (0, 0))).cumsum(axis=0)
    means = (totals[length:] - totals[:-length])[::stride] / length
    window_starts = np.arange(len(means)) * stride
    means[:, 1] -= events[window_starts, 1] / length  # a switch at a window's first sample came before it

    features = [means[:, 0]]
    for statistics in (means, means.mean(axis=2, keepdims=True)):
        features.append(statistics[:, 1:] / (statistics[:, :1] + ACTIVITY_FLOOR))
    return np.column_stack([part.reshape(len(means), -1) for part in features])


def fit_summary_classifier(sequences: list[Array], length: int) -> Any:
    """Fit linear discriminant analysis to `compute_summaries`.

    Args:
        sequences: One (samples, 24) sequence for each class.
        length: Samples in a window.

    Returns:
        A scikit-learn pipeline, whose labels are the sequences' indices.
    """
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    features = [compute_summaries(pads, length, max(length // 16, 1)) for pads in sequences]
    labels = np.repeat(range(len(sequences)), [len(rows) for rows in features])
    priors = np.full(len(sequences), 1 / len(sequences))
    model = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", shrinkage=SHRINKAGE, priors=priors))
    return model.fit(np.concatenate(features), labels)


def mirror_series(series: Series) -> Series:
    """Augment recordings by reflection.

    Args:
        series: The recordings.

    Returns:
        Every series under each of the eight reflections, numbered from 1.
    """
    mirrored = [[pads[:, order] for pads in shapes] for shapes in series.values() for order in MIRRORS]
    return dict(enumerate(mirrored, 1))
