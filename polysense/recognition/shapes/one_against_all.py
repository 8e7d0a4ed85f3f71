"""A small network for each class, which says whether a sample is of that class or not (Miralles et al., 2022).

A class is *claimed* when its network's probability passes the threshold. Two or more claims are a confusion, and
none is ignorance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_range
from polysense.core.extras import require_module
from polysense.recognition.shapes.adaptation import as_if_new
from polysense.recognition.training import class_numbers, descend, layer

CONFUSION, IGNORANCE = -1, -2
BATCH, RATE, GENTLY = 128, 2e-3, 5e-5


@dataclass(eq=False)
class OneAgainstAll:
    """It reads rows of features, such as a `backbone` gives. Training needs the `learn` extra.

    Up to `memory` samples of each `fit` and as many of all later ones are kept. `partial_fit` goes over them
    again beside the new ones: as they were, so that nothing is forgotten, and changed to look like the new, so that
    a few new samples go far. With `memory=0` it sees only the new, as in the paper.
    """

    threshold: float = 0.5
    units: int = 48
    dropout: float = 0.4
    epochs: int = 15
    memory: int = 12_000
    seed: int = 0

    def fit(self, features: Array, labels: Sequence[Any] | Array, classes: Sequence[Any] | Array | None = None) -> Self:
        """Give `classes` if the labels may leave some out."""
        check_range("the threshold", self.threshold, 0, 1)
        check_range("dropout", self.dropout, 0, 0.95)
        features, rng = _rows(features), np.random.default_rng(self.seed)
        self.classes_, self.lessons_ = np.unique(labels if classes is None else classes), 0
        self.mean_, self.spread_ = features.mean(0), features.std(0) + 0.1 * features.std(0).mean() + 1e-9
        count = len(self.classes_)
        self.weights_ = [*layer(rng, features.shape[1], count * self.units), *layer(rng, self.units, count)]
        taught = self._taught(features, labels)
        self.first_, self.later_ = rng.permutation(taught)[: self.memory], taught[:0]
        return self._learn([taught], self.epochs, rng)

    def partial_fit(self, features: Array, labels: Sequence[Any] | Array) -> Self:
        """Go on from the present weights, with more samples."""
        taught = self._taught(features, labels)
        self.lessons_ += 1
        rng, every = np.random.default_rng([self.seed, self.lessons_]), np.concatenate([self.later_, taught])
        self.later_ = rng.permutation(every)[: self.memory]
        if not self.memory:  # gently, or one batch would undo all the rest
            return self._learn([taught], self.epochs, rng, GENTLY)
        guessed = as_if_new(self.first_, every)
        return self._learn([every, self.first_, guessed, guessed], 2 * self.epochs, rng)

    def predict_proba(self, features: Array) -> Array:
        """(samples, classes): each network's probability. They need not sum to 1."""
        scaled = self._scaled(features)
        return expit(_logits(self.weights_, scaled))

    def predict(self, features: Array) -> Array:
        """The label with the highest probability."""
        best = self.predict_proba(features).argmax(1)
        return self.classes_[best]

    def _scaled(self, features: Array) -> Array:
        if not hasattr(self, "classes_"):
            raise PolysenseError("call fit() before using this OneAgainstAll")
        return (_rows(features, len(self.mean_)) - self.mean_) / self.spread_

    def _taught(self, features: Array, labels: Sequence[Any] | Array) -> Array:
        """Scaled samples, each followed by its class's number."""
        scaled = self._scaled(features)
        return np.column_stack([scaled, class_numbers(self.classes_, labels, len(scaled))]).astype(np.float32)

    def _learn(self, groups: list[Array], epochs: int, rng: np.random.Generator, rate: float = RATE) -> Self:
        """Each group has an equal share of each batch."""
        torch = require_module("torch")

        def loss(weights: list[Any]) -> Any:
            batch = np.concatenate([group[rng.integers(len(group), size=BATCH // len(groups))] for group in groups])
            kept = (rng.random((len(batch), weights[0].shape[1]), np.float32) >= self.dropout) / np.float32(
                1 - self.dropout
            )
            logits = _logits(weights, torch.from_numpy(batch[:, :-1]), torch.from_numpy(kept))
            truth = torch.from_numpy(batch[:, -1:] == np.arange(len(self.classes_))).float()
            return torch.nn.functional.binary_cross_entropy_with_logits(logits, truth)

        steps = max(epochs * min(map(len, groups)) // BATCH, 300)
        self.weights_ = descend(self.weights_, loss, steps, rate, 0.3)
        return self


def verdicts(probabilities: Array, threshold: float = 0.5, touch: Array | None = None) -> Array:
    """For each row, the number of the one class that is claimed, or `CONFUSION` or `IGNORANCE`.

    Given the class numbers that `touch` named, a confusion that includes touch's class is settled as that.
    """
    claimed = probabilities > threshold
    found = np.select([claimed.sum(1) == 0, claimed.sum(1) > 1], [IGNORANCE, CONFUSION], claimed.argmax(1))
    return found if touch is None else np.where(claimed[np.arange(len(found)), touch], touch, found)


def _logits(weights: list[Any], scaled: Any, kept: Any = 1.0) -> Any:
    first, bias, second, last = weights
    hidden = (scaled @ first + bias).clip(0) * kept
    return (hidden.reshape(len(scaled), *second.shape) * second).sum(1) + last


def _rows(features: Any, width: int | None = None) -> Array:
    rows = np.asarray(features, np.float32)
    if rows.ndim != 2 or not rows.size or rows.shape[1] != (width or rows.shape[1]):
        advice = "; pass pictures through a backbone first" if rows.ndim > 2 else ""
        raise InputError(f"features must have shape (samples, {width or 'features'}), not {rows.shape}{advice}")
    if not np.isfinite(rows).all():
        raise InputError("features must be finite")
    return rows
