"""Recognisers that are trained on simulation alone, and tried on a person's recordings."""

from importlib import import_module
from itertools import product
from typing import Any

import numpy as np

from polysense.assets.geometry.sides import PADS
from polysense.core.arrays import Array
from polysense.experiments.shapes.recordings import Series

AXES = np.eye(3)[np.abs(PADS).argmax(1)] / 8
# The same pad in a mirror, for each of the eight mirrorings that leave every shape as it is.
MIRRORS = np.array([(PADS[:, None] * signs == PADS).all(2).argmax(1) for signs in product((1, -1), repeat=3)])


def compute_summaries(pads: Array, length: int, stride: int = 1) -> Array:
    """(windows, features) that no mirroring changes. For each axis's sides: how much their pads are on, how often
    they switch, how often a pad's image in each mirror is on with it, and how often all four of a side are."""
    switched = np.r_[np.zeros((1, len(PADS)), bool), pads[1:] != pads[:-1]]
    together = [pads & pads[:, MIRRORS[mirror]] for mirror in (1, 2, 4)]
    whole = pads.reshape(-1, 6, 4).all(2).repeat(4, axis=1)
    totals = np.pad(np.stack([pads, switched, *together, whole], axis=1) @ AXES, ((1, 0), (0, 0), (0, 0))).cumsum(0)
    means = (totals[length:] - totals[:-length])[::stride] / length
    means[:, 1] -= (switched @ AXES)[: 1 - length or None : stride] / length  # a switch at its start came before it
    overall = means.mean(2, keepdims=True)
    shares = [each[:, 1:] / (each[:, :1] + 0.03) for each in (means, overall)]
    return np.column_stack([each.reshape(len(means), -1) for each in (means[:, 0], *shares)])


def fit_summary_classifier(sequences: list[Array], length: int) -> Any:
    """Linear discriminants on `summaries`, from one sequence for each class."""
    rows = [compute_summaries(each, length, max(length // 16, 1)) for each in sequences]
    model = import_module("sklearn.discriminant_analysis").LinearDiscriminantAnalysis(
        "lsqr", shrinkage=0.2, priors=np.full(len(rows), 1 / len(rows))
    )
    model = import_module("sklearn.pipeline").make_pipeline(
        import_module("sklearn.preprocessing").StandardScaler(), model
    )
    return model.fit(np.concatenate(rows), np.repeat(range(len(rows)), list(map(len, rows))))


def mirrored(series: Series) -> Series:
    """Every series in each of the eight mirrors, numbered from 1."""
    images = ([pads[:, order] for pads in shapes] for shapes in series.values() for order in MIRRORS)
    return dict(enumerate(images, 1))
