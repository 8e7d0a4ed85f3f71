"""Fusion that weighs each cue by how far it can be trusted.

    score(class) = sum over cues of weight x log p(cue | class)

Each p is a Student t distribution about the class's mean, with a covariance that all classes share. A cue's weight
is fitted to how well it names training samples that it was not shown. The t's heavy tails make a cue that is far
from every class, such as a picture in strange light, count for little in that one sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import optimize
from scipy.special import log_softmax, softmax

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError
from polysense.recognition.nao.descriptors import Descriptors, select_properties

FOLDS, ROUNDS = 10, 4
USUAL_WEIGHT, PULL = 0.5, 1.0  # weights are drawn towards this, as by a Gaussian prior of this precision


@dataclass(eq=False)
class ReliabilityFusion:
    """It takes a few numbers for each cue, such as `compact` gives. `weights_` says how much each was trusted."""

    freedom: float = 4.0  # of the t distributions
    shrinkage: float = 0.1  # of the covariances, towards their diagonals

    def fit(self, cues: Descriptors, labels: Sequence[Any] | Array) -> Self:
        cues = select_properties(cues, cues)
        self.classes_, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(numbers) != len(next(iter(cues.values()))) or counts.min() < 3:
            raise InputError("give one label for each row, and at least three rows of each class")
        folds = np.argsort(np.argsort(numbers, kind="stable")) % FOLDS
        unseen = np.zeros((len(numbers), len(self.classes_), len(cues)))
        for i, rows in enumerate(cues.values()):
            for held in (folds == fold for fold in np.unique(folds)):
                unseen[held, :, i] = self._evidence(self._model(rows[~held], numbers[~held]), rows[held])

        def cost(weights: Array) -> float:
            wrong = -log_softmax(unseen @ weights, axis=1)[np.arange(len(numbers)), numbers].sum()
            return wrong + PULL / 2 * ((weights - USUAL_WEIGHT) ** 2).sum()

        found = optimize.minimize(cost, np.full(len(cues), USUAL_WEIGHT), bounds=[(0, None)] * len(cues)).x
        self.weights_ = dict(zip(cues, found.tolist(), strict=True))
        self.models_ = {name: self._model(rows, numbers) for name, rows in cues.items()}
        return self

    def predict_proba(self, cues: Descriptors) -> Array:
        """(samples, classes). A cue that is left out is simply not counted."""
        if not hasattr(self, "models_"):
            raise PolysenseError("call fit() before using this ReliabilityFusion")
        given = select_properties(cues, [name for name in self.models_ if name in cues] or self.models_)
        return softmax(
            sum(self.weights_[name] * self._evidence(self.models_[name], rows) for name, rows in given.items()), 1
        )

    def predict(self, cues: Descriptors) -> Array:
        best = self.predict_proba(cues).argmax(1)
        return self.classes_[best]

    def _model(self, rows: Array, numbers: Array) -> list[Array]:
        """The classes' means, and what whitens the scatter about them. Wild rows count for less each round."""
        members, trust, size = np.eye(len(self.classes_))[numbers], np.ones((len(rows), 1)), rows.shape[1]
        for _ in range(ROUNDS):
            means = members.T @ (trust * rows) / (members.T @ trust)
            errors = rows - means[numbers]
            scatter = errors.T @ (trust * errors) / trust.sum()
            diagonal = np.diag(np.diag(scatter) + 1e-6 * np.trace(scatter) / size + 1e-12)
            whitener = np.linalg.inv(np.linalg.cholesky((1 - self.shrinkage) * scatter + self.shrinkage * diagonal)).T
            trust = (self.freedom + size) / (self.freedom + ((errors @ whitener) ** 2).sum(1, keepdims=True))
        return [means, whitener]

    def _evidence(self, model: list[Array], rows: Array) -> Array:
        means, whitener = model
        squares = (((rows[:, None] - means) @ whitener) ** 2).sum(2)
        return -(self.freedom + rows.shape[1]) / 2 * np.log1p(squares / self.freedom)
