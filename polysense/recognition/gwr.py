"""A Growing When Required network (Marsland et al., 2002) as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range, pick
from polysense.recognition.gwr_kernels import Hyperparameters, find_best_matching_units, grow_network

MAX_CACHED_SAMPLES = 2000  # which bounds the memory that training takes
DISTANCES = ("l1", "l2", "cosine")  # in the order of the kernels' metrics


@dataclass(eq=False, repr=False)
class GrowingWhenRequired(ClassifierMixin, BaseEstimator):
    """A self-organising network of prototypes, which adds nodes where it matches the data poorly.

    A node is inserted, halfway to a sample, when the best matching unit has been trained enough and still responds too
    weakly. Otherwise that unit and its neighbours move towards the sample. A node has the label of the last sample
    that it won. Growth has no cap. The symbols are those of Toprak et al. (2018).

    Attributes:
        distance: `l1`, `l2`, or `cosine`, which is the angle in degrees.
        activity: The activity threshold a_T. Inserting needs exp(-distance) to be below it.
        habituation: The habituation (firing) threshold h_T. Inserting needs the unit's habituation to be below it.
            Habituation falls from 1 to 0.048, so a threshold below that stops all growth.
        rate: The learning rate epsilon_b of the best matching unit.
        neighbour_rate: The learning rate epsilon_n of its neighbours.
        tiring: The habituation rate tau_b of the best matching unit.
        neighbour_tiring: The habituation rate tau_n of its neighbours.
        max_age: The age past which an edge is removed.
        epochs: Passes over the training samples.
        random_state: The seed of the order in which samples are presented.
        classes_: (classes,) sorted labels.
        nodes_: (nodes, features) weights.
        node_classes_: (nodes,) indices into `classes_`.
    """

    distance: str = "l2"
    activity: float = 0.65
    habituation: float = 0.1
    rate: float = 0.35
    neighbour_rate: float = 0.05
    tiring: float = 0.35
    neighbour_tiring: float = 0.1
    max_age: float = 150
    epochs: int = 200
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the network from two nodes.

        Args:
            X: (samples, features), with at least two samples.
            y: One label for each.

        Returns:
            This classifier.
        """
        settings = self._check_settings()
        X, y = validate_data(self, X, y, dtype=np.float64, order="C", ensure_min_samples=2, force_writeable=True)
        check_classification_targets(y)
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        shuffles = check_random_state(self.random_state).random_sample((self.epochs, len(X))).argsort(1)
        cached = min(len(X), MAX_CACHED_SAMPLES)
        self.nodes_, self.node_classes_ = grow_network(
            X, class_indices, shuffles.ravel(), self._metric, settings, cached
        )
        return self

    def winners(self, X: Any) -> Array:
        """Find each sample's best matching unit.

        Args:
            X: (samples, features).

        Returns:
            (samples,) indices into `nodes_`.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, order="C", reset=False, force_writeable=True)
        if np.shape(self.nodes_)[1:] != X.shape[1:]:  # the kernel would read past their ends
            raise InputError(f"this network is damaged: its nodes are {np.shape(self.nodes_)}, for samples {X.shape}")
        return find_best_matching_units(X, np.require(self.nodes_, requirements="W"), self._metric)

    def predict(self, X: Any) -> Array:
        """Give each sample the label of its best matching unit.

        Args:
            X: (samples, features).

        Returns:
            (samples,) labels.
        """
        winners = self.winners(X)
        return self.classes_[self.node_classes_[winners]]

    @property
    def _metric(self) -> int:
        return DISTANCES.index(pick("distance", self.distance, DISTANCES))

    def _check_settings(self) -> Hyperparameters:
        for name in ("activity", "habituation", "rate", "neighbour_rate", "tiring", "neighbour_tiring"):
            check_range(f"a network's {name}", getattr(self, name), 0, 1)
        check_range("a network's max_age", self.max_age, 1)
        if not isinstance(self.epochs, int | np.integer) or self.epochs < 1:
            raise InputError(f"a network's epochs must be a whole number from 1, not {self.epochs!r}")
        return Hyperparameters(
            activity_threshold=float(self.activity),
            habituation_threshold=float(self.habituation),
            learning_rate=float(self.rate),
            neighbour_learning_rate=float(self.neighbour_rate),
            habituation_rate=float(self.tiring),
            neighbour_habituation_rate=float(self.neighbour_tiring),
            max_age=float(self.max_age),
        )
