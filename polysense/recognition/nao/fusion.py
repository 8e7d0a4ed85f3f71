"""Late fusion that weighs each cue by its reliability.

    score(class) = sum over cues of weight x log p(cue | class)

Each p is a Student t distribution about the class's mean, with a covariance that all classes share. A cue's weight
is fitted to its cross-validated likelihoods. The t's heavy tails make a cue that is far from every class, such as an
image in strange light, count for little in that one sample.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize
from scipy.special import log_softmax, softmax

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError
from polysense.recognition.labels import Labels
from polysense.recognition.nao.descriptors import Descriptors, select_properties

# All are assumed.
FOLDS = 10
REWEIGHTING_ITERATIONS = 4
PRIOR_WEIGHT = 0.5  # the mean of the Gaussian prior on a cue's weight
PRIOR_PRECISION = 1.0


@dataclass(eq=False)
class ReliabilityFusion:
    """A classifier of several cues, each of a few numbers, such as `compact` gives.

    Attributes:
        freedom: Degrees of freedom of the t distributions.
        shrinkage: Of the covariances towards their diagonals, from 0 to 1.
        classes_: (classes,) sorted labels.
        weights_: By cue, how much it is trusted.
        models_: By cue, the (classes, length) means and the (length, length) whitening matrix.
    """

    freedom: float = 4.0
    shrinkage: float = 0.1

    def fit(self, cues: Descriptors, labels: Labels) -> Self:
        """Fit each cue's distributions, and its weight.

        Args:
            cues: By name, (samples, length).
            labels: One for each sample, with at least three of each class.

        Returns:
            This classifier.
        """
        cues = select_properties(cues, cues)
        self.classes_, class_indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(class_indices) != len(next(iter(cues.values()))) or counts.min() < 3:
            raise InputError("give one label for each row, and at least three rows of each class")
        held_out = np.stack([self._cross_validate(rows, class_indices) for rows in cues.values()], axis=2)

        def compute_negative_log_posterior(weights: Array) -> float:
            log_probabilities = log_softmax(held_out @ weights, axis=1)
            cross_entropy = -log_probabilities[np.arange(len(class_indices)), class_indices].sum()
            return cross_entropy + PRIOR_PRECISION / 2 * ((weights - PRIOR_WEIGHT) ** 2).sum()

        start = np.full(len(cues), PRIOR_WEIGHT)
        optimum = optimize.minimize(compute_negative_log_posterior, start, bounds=[(0, None)] * len(cues))
        self.weights_ = dict(zip(cues, optimum.x.tolist(), strict=True))
        self.models_ = {name: self._fit_distributions(rows, class_indices) for name, rows in cues.items()}
        return self

    def predict_proba(self, cues: Descriptors) -> Array:
        """Estimate class probabilities.

        Args:
            cues: By name, (samples, length). A cue that is left out is simply not counted.

        Returns:
            (samples, classes) probabilities.
        """
        if not hasattr(self, "models_"):
            raise PolysenseError("call fit() before using this ReliabilityFusion")
        present = [name for name in self.models_ if name in cues]
        selected = select_properties(cues, present or self.models_)  # with none present, the error names one
        scores = sum(
            self.weights_[name] * self._compute_log_likelihoods(self.models_[name], rows)
            for name, rows in selected.items()
        )
        return softmax(scores, 1)

    def predict(self, cues: Descriptors) -> Array:
        """Classify samples.

        Args:
            cues: By name, (samples, length). A cue that is left out is simply not counted.

        Returns:
            (samples,) labels.
        """
        best = self.predict_proba(cues).argmax(1)
        return self.classes_[best]

    def _cross_validate(self, rows: Array, class_indices: Array) -> Array:
        """(samples, classes) log likelihoods of one cue, each from a stratified fold that was held out."""
        folds = np.argsort(np.argsort(class_indices, kind="stable")) % FOLDS
        log_likelihoods = np.zeros((len(rows), len(self.classes_)))
        for fold in np.unique(folds):
            held_out = folds == fold
            model = self._fit_distributions(rows[~held_out], class_indices[~held_out])
            log_likelihoods[held_out] = self._compute_log_likelihoods(model, rows[held_out])
        return log_likelihoods

    def _fit_distributions(self, rows: Array, class_indices: Array) -> list[Array]:
        """The classes' means and the whitening matrix, by iterative reweighting, in which outliers count for less."""
        one_hot = np.eye(len(self.classes_))[class_indices]
        sample_weights = np.ones((len(rows), 1))
        length = rows.shape[1]
        for _ in range(REWEIGHTING_ITERATIONS):
            means = one_hot.T @ (sample_weights * rows) / (one_hot.T @ sample_weights)
            residuals = rows - means[class_indices]
            scatter = residuals.T @ (sample_weights * residuals) / sample_weights.sum()
            diagonal = np.diag(np.diag(scatter) + 1e-6 * np.trace(scatter) / length + 1e-12)
            covariance = (1 - self.shrinkage) * scatter + self.shrinkage * diagonal
            whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
            squared_mahalanobis = ((residuals @ whitening) ** 2).sum(1, keepdims=True)
            sample_weights = (self.freedom + length) / (self.freedom + squared_mahalanobis)
        return [means, whitening]

    def _compute_log_likelihoods(self, model: list[Array], rows: Array) -> Array:
        """(samples, classes), but for a constant."""
        means, whitening = model
        squared_mahalanobis = (((rows[:, None] - means) @ whitening) ** 2).sum(2)
        return -(self.freedom + rows.shape[1]) / 2 * np.log1p(squared_mahalanobis / self.freedom)
