"""Guessing how remembered samples would look now, from a few new ones of the same classes."""

import numpy as np
from scipy import linalg

from polysense.core.arrays import Array

ROUNDS, MOST_PAIRS = 3, 4000
RIDGE, FLOOR = 0.09, 0.2  # for standardised features


def as_if_new(old: Array, new: Array) -> Array:
    """Rows are standardised features and then a class's number.

    Each old feature is moved and stretched to match the new. Then each new row is paired with the old one of its
    class that it most resembles, and a linear map learns what is left between them. Pairing and map take turns.
    """
    shared = np.intersect1d(old[:, -1], new[:, -1])
    if not len(shared):
        return old
    new = new[np.isin(new[:, -1], shared)]
    new = new[:: len(new) // MOST_PAIRS + 1]
    classes = [[np.flatnonzero(rows[:, -1] == number) for rows in (old, new)] for number in np.unique(new[:, -1])]
    (before, narrow), (after, wide) = (
        np.mean([[each(rows[members[side], :-1], axis=0) for each in (np.mean, np.std)] for members in classes], 0)
        for side, rows in enumerate((old, new))
    )
    guess = moved = (old[:, :-1] - before) * (wide + FLOOR) / (narrow + FLOOR) + after
    inputs, partners = np.pad(moved - after, ((0, 0), (0, 1)), constant_values=1), np.zeros(len(new), int)
    for _ in range(ROUNDS):
        for theirs, ours in classes:
            known = guess[theirs]
            partners[ours] = theirs[((known**2).sum(1) - 2 * new[ours, :-1] @ known.T).argmin(1)]
        given = inputs[partners]
        squares = given.T @ given + RIDGE * len(given) * np.eye(given.shape[1], dtype=given.dtype)
        guess = moved + inputs @ linalg.cho_solve(linalg.cho_factor(squares), given.T @ (new[:, :-1] - moved[partners]))
    return np.column_stack([guess, old[:, -1]])
