"""One-versus-rest networks: a small binary classifier for each class (Miralles et al., 2022).

A class is *claimed* when its network's probability passes the threshold. In the paper's terms, two or more claims are
a confusion, and none is ignorance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np
from scipy.special import expit
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.extras import require_module
from polysense.recognition.labels import Labels, encode_labels
from polysense.recognition.neural import (
    ArrayOrTensor,
    DenseClassifier,
    Dropout,
    Layers,
    NumpyLayers,
    relu,
    skip_dropout,
)
from polysense.recognition.shapes.adaptation import adapt_samples

CONFUSION = -1
IGNORANCE = -2

# Training settings, all assumed.
BATCH_SIZE = 128
MIN_STEPS = 300
LEARNING_RATE = 2e-3
NO_REPLAY_LEARNING_RATE = 5e-5  # without replay, a faster rate lets one batch undo all the rest
WEIGHT_DECAY = 0.3


@dataclass(eq=False)
class OneAgainstAll(DenseClassifier):
    """One-versus-rest networks on rows of features, such as a `backbone` gives. Training needs the `learn` extra.

    `partial_fit` replays stored samples beside the new ones: as they were, so that nothing is forgotten, and adapted
    to look like the new, so that a few new samples go far.

    The module of `to_module` returns (samples, classes) logits, one for each binary classifier. Its `dropout`
    argument takes a function such as `torch.nn.Dropout(0.4)`.

    Attributes:
        threshold: The probability above which a class is claimed.
        units: Hidden units for each class.
        dropout: The probability that a hidden unit is dropped in training.
        epochs: Passes over the training samples.
        memory: The size of each replay buffer. With 0, `partial_fit` sees only the new samples, as in the paper.
        seed: Of the first weights and of the batches.
        mean_: (features,) that standardising subtracts.
        spread_: (features,) that standardising divides by.
        first_: The replay buffer of `fit`: standardised samples, each followed by its class index.
        later_: The replay buffer of all calls to `partial_fit`, in the same layout.
        lessons_: The number of those calls.
    """

    threshold: float = 0.5
    units: int = 48
    dropout: float = 0.4
    epochs: int = 15
    memory: int = 12_000
    seed: int = 0

    def fit(self, features: Array, labels: Labels, classes: Labels | None = None) -> Self:
        """Train from scratch.

        Args:
            features: (samples, features).
            labels: One for each sample.
            classes: All the classes, if the labels may leave some out.

        Returns:
            This classifier.
        """
        check_range("the threshold", self.threshold, 0, 1)
        check_range("dropout", self.dropout, 0, 0.95)
        features = _check_features(features)
        rng = np.random.default_rng(self.seed)
        self.classes_ = np.unique(labels if classes is None else classes)
        self.lessons_ = 0
        self.mean_ = features.mean(0)
        std = features.std(0)
        self.spread_ = std + 0.1 * std.mean() + 1e-9  # the floor keeps a nearly constant feature small
        self._initialise(rng)
        examples = self._make_examples(features, labels)
        self.first_ = rng.permutation(examples)[: self.memory]
        self.later_ = examples[:0]
        return self._train([examples], self.epochs, rng)

    def partial_fit(self, features: Array, labels: Labels) -> Self:
        """Go on training from the present weights.

        Args:
            features: (samples, features).
            labels: One for each sample, from `classes_`.

        Returns:
            This classifier.
        """
        examples = self._make_examples(features, labels)
        self.lessons_ += 1
        rng = np.random.default_rng([self.seed, self.lessons_])
        recent = np.concatenate([self.later_, examples])
        self.later_ = rng.permutation(recent)[: self.memory]
        if not self.memory:
            return self._train([examples], self.epochs, rng, NO_REPLAY_LEARNING_RATE)
        adapted = adapt_samples(self.first_, recent)
        return self._train([recent, self.first_, adapted, adapted], 2 * self.epochs, rng)

    def predict_proba(self, features: Array) -> Array:
        """Run every class's network.

        Args:
            features: (samples, features).

        Returns:
            (samples, classes) probabilities. A row need not sum to 1.
        """
        standardised = self._standardise(features)
        return expit(self._forward(NumpyLayers(self.weights_), np, standardised))

    def predict(self, features: Array) -> Array:
        """Choose the most probable class, whatever the threshold.

        Args:
            features: (samples, features).

        Returns:
            (samples,) labels.
        """
        best = self.predict_proba(features).argmax(1)
        return self.classes_[best]

    @override
    def _layer_sizes(self) -> Iterator[tuple[str, int, int]]:
        yield "hidden", len(self.mean_), self.units * len(self.classes_)
        yield "output", self.units, len(self.classes_)

    @override
    def _forward(
        self, layers: Layers, xp: ModuleType, features: ArrayOrTensor, dropout: Dropout = skip_dropout
    ) -> ArrayOrTensor:
        hidden = dropout(relu(layers["hidden"](features)))
        hidden = hidden.reshape(len(features), self.units, len(self.classes_))
        # Each class's row of the output layer reads that class's own hidden units, and no others.
        output = layers["output"]
        return (hidden * output.weight.T).sum(1) + output.bias

    @override
    def _compute_inputs(self, data: Array) -> dict[str, Array]:
        return {"features": self._standardise(data)}

    def _standardise(self, features: Array) -> Array:
        self._check_fitted()
        return (_check_features(features, len(self.mean_)) - self.mean_) / self.spread_

    def _make_examples(self, features: Array, labels: Labels) -> Array:
        """Standardised samples, each followed by its class index."""
        standardised = self._standardise(features)
        class_indices = encode_labels(self.classes_, labels, len(standardised))
        return np.column_stack([standardised, class_indices]).astype(np.float32)

    def _train(
        self, groups: list[Array], epochs: int, rng: np.random.Generator, learning_rate: float = LEARNING_RATE
    ) -> Self:
        """Each group of examples has an equal share of each batch."""
        torch = require_module("torch")
        share = BATCH_SIZE // len(groups)

        def apply_dropout(hidden: Any) -> Any:
            kept = rng.random(hidden.shape, np.float32) >= self.dropout
            return hidden * torch.from_numpy(kept / np.float32(1 - self.dropout))

        def compute_loss(module: Any) -> Any:
            batch = np.concatenate([group[rng.integers(len(group), size=share)] for group in groups])
            logits = module(torch.from_numpy(batch[:, :-1]), dropout=apply_dropout)
            one_hot = torch.from_numpy(batch[:, -1:] == np.arange(len(self.classes_))).float()
            return torch.nn.functional.binary_cross_entropy_with_logits(logits, one_hot)

        steps = max(epochs * min(map(len, groups)) // BATCH_SIZE, MIN_STEPS)
        self._optimise(compute_loss, steps, learning_rate, WEIGHT_DECAY)
        return self


def verdicts(probabilities: Array, threshold: float = 0.5, touch: Array | None = None) -> Array:
    """Turn one-versus-rest probabilities into decisions.

    Args:
        probabilities: (samples, classes), from `OneAgainstAll.predict_proba`.
        threshold: The probability above which a class is claimed.
        touch: (samples,) class indices that touch predicted. A confusion that includes touch's class is settled as it.

    Returns:
        (samples,) the index of the one class that is claimed, or else `CONFUSION` or `IGNORANCE`.
    """
    claimed = probabilities > threshold
    claims = claimed.sum(1)
    decisions = np.select([claims == 0, claims > 1], [IGNORANCE, CONFUSION], claimed.argmax(1))
    if touch is None:
        return decisions
    return np.where(claimed[np.arange(len(decisions)), touch], touch, decisions)


def _check_features(features: Any, width: int | None = None) -> Array:
    rows = np.asarray(features, np.float32)
    if rows.ndim != 2 or not rows.size or (width and rows.shape[1] != width):
        advice = "; pass images through a backbone first" if rows.ndim > 2 else ""
        raise InputError(f"features must have shape (samples, {width or 'features'}), not {rows.shape}{advice}")
    if not np.isfinite(rows).all():
        raise InputError("features must be finite")
    return rows
