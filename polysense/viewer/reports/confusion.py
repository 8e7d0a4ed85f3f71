"""Confusion matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polysense.core.arrays import Array


def compute_confusion_matrix(labels: Array, predictions: Array, classes: Sequence[Any] | Array) -> Array:
    """Count how each class was classified.

    Args:
        labels: (samples,) true classes.
        predictions: (samples,) predicted classes.
        classes: The classes, in the order of the rows and columns.

    Returns:
        (true classes, predicted classes), in % of each row.
    """
    rows = [[100 * np.mean(predictions[labels == true] == predicted) for predicted in classes] for true in classes]
    return np.array(rows)


def draw_confusion_matrix(ax: Any, title: str, matrix: Array, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Draw a confusion matrix as a heat map with its numbers.

    Args:
        ax: Matplotlib axes.
        title: Their title.
        matrix: (true classes, predicted classes) in %.
        rows: The names of the true classes.
        columns: The names of the predictions.
    """
    ax.imshow(matrix, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), share in np.ndenumerate(matrix):
        if share >= 0.5:
            colour = "white" if share > 55 else "black"
            ax.text(column, row, f"{share:.0f}", ha="center", va="center", size=8, color=colour)
    ax.set_xticks(range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(rows)), rows)
    ax.set(title=title, xlabel="Predicted", ylabel="True")
