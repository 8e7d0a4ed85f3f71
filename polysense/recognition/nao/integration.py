"""The strategies by which Toprak et al. (2018) integrate an object's properties, and their hyperparameter search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError, check_range, pick
from polysense.core.extras import require_module
from polysense.recognition.gwr import DISTANCES, GrowingWhenRequired
from polysense.recognition.labels import Labels
from polysense.recognition.nao.descriptors import (
    ACOUSTIC,
    KINAESTHETIC,
    PROPERTIES,
    VISUAL,
    Descriptors,
    select_properties,
)

_SHAPE = ("visual_shape", "haptic_shape")
# The properties that each first-layer network reads.
GROUPS = {
    "visual": VISUAL,
    "haptic": (*KINAESTHETIC, *ACOUSTIC),
    "shape": _SHAPE,
    "material": tuple(name for name in PROPERTIES if name not in _SHAPE),
}
# The first-layer networks of each strategy.
STRATEGIES = {"monolithic": (), "modality_based": ("visual", "haptic"), "brain_inspired": ("shape", "material")}
TOP = "top"  # the network that gives the answer
# The search space of `GrowingWhenRequired`, from the paper's Table 2.
RANGES = {
    "activity": (0.4, 0.8),
    "habituation": (0.0, 0.2),
    "rate": (0.2, 0.5),
    "neighbour_rate": (0.0, 0.2),
    "tiring": (0.2, 0.5),
    "neighbour_tiring": (0.0, 0.2),
    "max_age": (62.5, 250.0),
}


@dataclass(eq=False)
class Whitening:
    """PCA whitening of each property alone. Every principal component that has any variance is kept.

    Attributes:
        means_: By property, (length,).
        axes_: By property, (length, components) principal axes, each divided by its standard deviation.
    """

    def fit(self, descriptors: Descriptors) -> Self:
        """Find the principal components.

        Args:
            descriptors: By property, (samples, length) of the training samples only.

        Returns:
            This transform.
        """
        self.means_: dict[str, Array] = {}
        self.axes_: dict[str, Array] = {}
        for name, rows in select_properties(descriptors, descriptors).items():
            self.means_[name] = rows.mean(0, dtype=float)
            self.axes_[name] = _compute_whitening_axes(rows - self.means_[name])
        return self

    def transform(self, descriptors: Descriptors) -> dict[str, Array]:
        """Whiten samples.

        Args:
            descriptors: By property, (samples, length).

        Returns:
            By property, (samples, components). Each component has unit variance over the training samples.
        """
        selected = select_properties(descriptors, self.axes_)
        return {name: (rows - self.means_[name]) @ self.axes_[name] for name, rows in selected.items()}


def _compute_whitening_axes(centred: Array) -> Array:
    count, length = centred.shape
    if length > 4 * count:  # the Gram matrix is far quicker than an SVD, and as exact as such data needs
        eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T)
        singular_values = np.sqrt(np.abs(eigenvalues[::-1]))
        axes = eigenvectors[:, ::-1].T @ centred  # each as long as its singular value
        divisors = singular_values**2
    else:
        _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
        divisors = singular_values
    kept = singular_values > singular_values[0] * 1e-6
    return axes[kept].T * (np.sqrt(count) / divisors[kept])


def search_hyperparameters(
    X: Array, y: Labels, X_validation: Array, y_validation: Labels, trials: int = 500, seed: int = 0
) -> dict[str, Any]:
    """Search the paper's Table 2 for the most accurate network, with a tree-structured Parzen estimator (TPE).

    Args:
        X: (samples, features) to train on.
        y: Their labels.
        X_validation: (other samples, features) to measure accuracy on.
        y_validation: Their labels.
        trials: The number of networks to train.
        seed: Of the search.

    Returns:
        Keyword arguments of `GrowingWhenRequired`.
    """
    check_range("the number of trials", trials, 1)
    optuna = require_module("optuna")

    def measure_accuracy(trial: Any) -> float:
        settings = {name: trial.suggest_float(name, low, high) for name, (low, high) in RANGES.items()}
        network = GrowingWhenRequired(trial.suggest_categorical("distance", DISTANCES), **settings).fit(X, y)
        return float(np.mean(network.predict(X_validation) == np.asarray(y_validation)))

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(measure_accuracy, trials)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return study.best_params


class _Search(NamedTuple):
    validation: Descriptors
    labels: Labels
    trials: int
    seed: int


@dataclass(eq=False)
class Integration:
    """Growing When Required networks on whitened descriptors.

    In the two hierarchical strategies, a network for each group of properties gives the weights of its best matching
    unit to the `top` network.

    Attributes:
        inputs: `monolithic`, `modality_based` or `brain_inspired`; or else the properties for one network.
        settings: Keyword arguments of each network, by its group or as `top`. One without any uses cosine distance.
        whitening_: The fitted `Whitening`.
        networks_: The fitted networks, by group or as `top`.
    """

    inputs: str | Sequence[str] = "modality_based"
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def fit(self, descriptors: Descriptors, labels: Labels) -> Self:
        """Train each network with its `settings`.

        Args:
            descriptors: By property, (samples, length).
            labels: One for each sample.

        Returns:
            This classifier.
        """
        return self._fit(descriptors, labels, None)

    def tune(
        self,
        descriptors: Descriptors,
        labels: Labels,
        others: Descriptors,
        their_labels: Labels,
        trials: int = 500,
        seed: int = 0,
    ) -> Self:
        """Search for each network's `settings` in turn, and train it with them.

        Args:
            descriptors: By property, (samples, length) of the training set.
            labels: One for each training sample.
            others: The validation set. Do not test on it, since it chooses the settings.
            their_labels: One for each validation sample.
            trials: Of the search, for each network.
            seed: Of the search.

        Returns:
            This classifier.
        """
        return self._fit(descriptors, labels, _Search(others, their_labels, trials, seed))

    def predict(self, descriptors: Descriptors, network: str = TOP) -> Array:
        """Classify samples.

        Args:
            descriptors: By property, (samples, length).
            network: `top`, or a group, to get that network's own answer.

        Returns:
            (samples,) labels.
        """
        if not hasattr(self, "networks_"):
            raise PolysenseError("call fit() or tune() before using this Integration")
        network = pick("network", network, self.networks_)
        return self.networks_[network].predict(self._gather_inputs(self.whitening_.transform(descriptors), network))

    @property
    def _groups(self) -> tuple[str, ...]:
        return STRATEGIES[pick("strategy", self.inputs, STRATEGIES)] if isinstance(self.inputs, str) else ()

    def _fit(self, descriptors: Descriptors, labels: Labels, search: _Search | None) -> Self:
        properties = PROPERTIES if isinstance(self.inputs, str) else self.inputs
        self.whitening_ = Whitening().fit(select_properties(descriptors, properties))
        self.networks_: dict[str, GrowingWhenRequired] = {}
        training = self.whitening_.transform(descriptors)
        validation = self.whitening_.transform(search.validation) if search else {}
        for name in (*self._groups, TOP):
            rows = self._gather_inputs(training, name)
            if search:
                validation_rows = self._gather_inputs(validation, name)
                best = search_hyperparameters(rows, labels, validation_rows, search.labels, search.trials, search.seed)
                self.settings = {**self.settings, name: best}
            settings = self.settings.get(name, {"distance": "cosine"})
            self.networks_[name] = GrowingWhenRequired(**settings).fit(rows, labels)
        return self

    def _gather_inputs(self, whitened: dict[str, Array], name: str) -> Array:
        """(samples, features) for one network."""
        if name != TOP or not self._groups:
            return np.hstack([whitened[each] for each in GROUPS.get(name, whitened)])
        prototypes = []
        for group in self._groups:
            network = self.networks_[group]
            prototypes.append(network.nodes_[network.winners(self._gather_inputs(whitened, group))])
        return np.hstack(prototypes)
