"""Class labels, and their indices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError

Labels = Sequence[Any] | Array


def encode_labels(classes: Array, labels: Labels, count: int) -> Array:
    """Find the index of each label's class.

    Args:
        classes: (classes,) in sorted order.
        labels: (count,) labels, each one of `classes`.
        count: The number of samples that the labels are for.

    Returns:
        (count,) indices into `classes`.

    Raises:
        InputError: If the number of labels is wrong, or one of them is not a class.
    """
    if np.shape(labels) != (count,) or not np.isin(labels, classes).all():
        raise InputError(f"give each of the {count} samples one label, from: {classes.tolist()}")
    return np.searchsorted(classes, labels)
