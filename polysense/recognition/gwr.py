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
from polysense.recognition import growing

REMEMBERED = 2000  # samples, which bounds the memory that training takes
DISTANCES = ("l1", "l2", "cosine")


@dataclass(eq=False, repr=False)
class GrowingWhenRequired(ClassifierMixin, BaseEstimator):
    """A node is added, halfway to a sample, when the nearest has been trained enough and still answers too weakly:
    its habituation is below `habituation` and exp(-distance) below `activity`. Otherwise it and its neighbours move
    towards the sample. A node has the label of the last sample that it won. Growth has no cap.

    Cosine distance is in degrees. Habituation falls from 1 to 0.048, so a threshold below that stops all growth.
    """

    distance: str = "l2"
    activity: float = 0.65  # the paper's a_T
    habituation: float = 0.1  # h_T
    rate: float = 0.35  # epsilon_b
    neighbour_rate: float = 0.05  # epsilon_n
    tiring: float = 0.35  # tau_b
    neighbour_tiring: float = 0.1  # tau_n
    max_age: float = 150
    epochs: int = 200
    random_state: Any = 0  # of the order in which samples are seen

    def fit(self, X: Any, y: Any) -> Self:
        shares = ("activity", "habituation", "rate", "neighbour_rate", "tiring", "neighbour_tiring")
        for name in shares:
            check_range(f"a network's {name}", getattr(self, name), 0, 1)
        check_range("a network's max_age", self.max_age, 1)
        if not isinstance(self.epochs, int | np.integer) or self.epochs < 1:
            raise InputError(f"a network's epochs must be a whole number from 1, not {self.epochs!r}")
        X, y = validate_data(self, X, y, dtype=np.float64, order="C", ensure_min_samples=2, force_writeable=True)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        order = check_random_state(self.random_state).random_sample((self.epochs, len(X))).argsort(1).ravel()
        settings = np.array([getattr(self, name) for name in (*shares, "max_age")], float)
        self.nodes_, self.node_classes_ = growing.grow(
            X, numbers, order, self._metric(), settings, min(len(X), REMEMBERED)
        )
        return self

    def winners(self, X: Any) -> Array:
        """For each sample, the number of its nearest node in `nodes_`."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, order="C", reset=False, force_writeable=True)
        if np.shape(self.nodes_)[1:] != X.shape[1:]:  # the kernel would read past their ends
            raise InputError(f"this network is damaged: its nodes are {np.shape(self.nodes_)}, for samples {X.shape}")
        return growing.winners(X, np.require(self.nodes_, requirements="W"), self._metric())

    def predict(self, X: Any) -> Array:
        winners = self.winners(X)
        return self.classes_[self.node_classes_[winners]]

    def _metric(self) -> int:
        return DISTANCES.index(pick("distance", self.distance, DISTANCES))
