"""The ways that Toprak et al. (2018) join an object's properties, and their search for a network's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError, check_range, pick
from polysense.core.extras import require_module
from polysense.recognition.gwr import DISTANCES, GrowingWhenRequired
from polysense.recognition.nao.descriptors import (
    ACOUSTIC,
    KINAESTHETIC,
    PROPERTIES,
    VISUAL,
    Descriptors,
    select_properties,
)

Labels = Sequence[Any] | Array
_SHAPE = ("visual_shape", "haptic_shape")
GROUPS = {
    "visual": VISUAL,
    "haptic": (*KINAESTHETIC, *ACOUSTIC),
    "shape": _SHAPE,
    "material": tuple(name for name in PROPERTIES if name not in _SHAPE),
}
STRATEGIES = {"monolithic": (), "modality_based": ("visual", "haptic"), "brain_inspired": ("shape", "material")}
# Table 2.
RANGES = {
    "activity": (0.4, 0.8),
    "habituation": (0.0, 0.2),
    "rate": (0.2, 0.5),
    "neighbour_rate": (0.0, 0.2),
    "tiring": (0.2, 0.5),
    "neighbour_tiring": (0.0, 0.2),
    "max_age": (62.5, 250.0),
}
TOP = "top"


@dataclass(eq=False)
class Whitening:
    """For each property alone: all the principal components that have any variance, each scaled to unit variance."""

    def fit(self, descriptors: Descriptors) -> Self:
        self.means_, self.axes_ = {}, {}
        for name, rows in select_properties(descriptors, descriptors).items():
            self.means_[name] = rows.mean(0, dtype=float)
            centred = rows - self.means_[name]
            if wide := rows.shape[1] > 4 * len(rows):  # far quicker, and as exact as such data needs
                squares, mixes = np.linalg.eigh(centred @ centred.T)
                sizes, axes = np.sqrt(np.abs(squares[::-1])), mixes[:, ::-1].T @ centred
            else:
                _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
            kept = sizes > sizes[0] * 1e-6
            self.axes_[name] = axes[kept].T * (np.sqrt(len(rows)) / sizes[kept] ** (1 + wide))
        return self

    def transform(self, descriptors: Descriptors) -> dict[str, Array]:
        return {
            name: (rows - self.means_[name]) @ self.axes_[name]
            for name, rows in select_properties(descriptors, self.axes_).items()
        }


def search_hyperparameters(
    X: Array, y: Labels, X_other: Array, y_other: Labels, trials: int = 500, seed: int = 0
) -> dict[str, Any]:
    """The settings within Table 2 with which a network trained on the first samples does best on the others, by TPE."""
    check_range("the number of trials", trials, 1)
    optuna = require_module("optuna")

    def accuracy(trial: Any) -> float:
        settings = {name: trial.suggest_float(name, *ends) for name, ends in RANGES.items()}
        network = GrowingWhenRequired(trial.suggest_categorical("distance", DISTANCES), **settings).fit(X, y)
        return float(np.mean(network.predict(X_other) == np.asarray(y_other)))

    talk = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(accuracy, trials)
    finally:
        optuna.logging.set_verbosity(talk)
    return study.best_params


@dataclass(eq=False)
class Integration:
    """Growing networks on whitened descriptors. `inputs` is a strategy, or else the properties for one network.

    In the two layered strategies, a network for each group gives its winning node's weights to the `top` network.
    `settings` are each network's, by its group or as `top`.
    """

    inputs: str | Sequence[str] = "modality_based"
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def fit(self, descriptors: Descriptors, labels: Labels) -> Self:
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
        """Search for each network's settings in turn, and fit. Do not test on the `others`, which choose them."""
        return self._fit(descriptors, labels, (others, their_labels, trials, seed))

    def predict(self, descriptors: Descriptors, network: str = TOP) -> Array:
        """The labels that the top network gives, or that one group's does."""
        if not hasattr(self, "networks_"):
            raise PolysenseError("call fit() or tune() before using this Integration")
        network = pick("network", network, self.networks_)
        return self.networks_[network].predict(self._rows(self.whitening_.transform(descriptors), network))

    @property
    def _groups(self) -> tuple[str, ...]:
        return STRATEGIES[pick("strategy", self.inputs, STRATEGIES)] if isinstance(self.inputs, str) else ()

    def _fit(self, descriptors: Descriptors, labels: Labels, tuning: Any) -> Self:
        self.whitening_ = Whitening().fit(
            select_properties(descriptors, PROPERTIES if isinstance(self.inputs, str) else self.inputs)
        )
        self.networks_: dict[str, GrowingWhenRequired] = {}
        white, others = self.whitening_.transform(descriptors), tuning and self.whitening_.transform(tuning[0])
        for name in (*self._groups, TOP):
            rows = self._rows(white, name)
            if tuning:
                self.settings = {
                    **self.settings,
                    name: search_hyperparameters(rows, labels, self._rows(others, name), *tuning[1:]),
                }
            self.networks_[name] = GrowingWhenRequired(**self.settings.get(name, {"distance": "cosine"})).fit(
                rows, labels
            )
        return self

    def _rows(self, white: dict[str, Array], name: str) -> Array:
        if name == TOP and self._groups:
            return np.hstack(
                [self.networks_[g].nodes_[self.networks_[g].winners(self._rows(white, g))] for g in self._groups]
            )
        return np.hstack([white[each] for each in GROUPS.get(name, white)])
