"""Any classifier, as the monitor sees it: a stream goes in, and claims come out."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError

Claims = frozenset[Any]  # the classes that a sense holds to be possible


@dataclass(frozen=True)
class Sense:
    """One modality of a `Monitor`: a classifier, and how it reads its stream.

    Attributes:
        classifier: A fitted one with scikit-learn's `classes_`, and `predict_proba` or `predict`. With `partial_fit` it
            can be repaired. If it has a `threshold`, it claims every class above that, and otherwise the most probable.
        features: From one observation to the classifier's row of features. By default it is flattened.
        window: The number of latest samples on which a claim rests.
    """

    classifier: Any
    features: Callable[[Array], Array] = np.ravel
    window: int = 1

    def __post_init__(self) -> None:
        model = self.classifier
        if not hasattr(model, "classes_") or not (hasattr(model, "predict_proba") or hasattr(model, "predict")):
            raise InputError(f"a sense needs a fitted classifier, with classes_ and predict, not {model!r}")
        if not isinstance(self.window, int | np.integer) or self.window < 1:
            raise InputError(f"a sense's window must be a whole number of samples from 1, not {self.window!r}")

    def extract_features(self, observation: Array) -> Array:
        """Apply `features`.

        Args:
            observation: One sample of this sense's stream.

        Returns:
            (features,) as a new floating-point array.
        """
        row = np.asarray(self.features(observation))
        return row.astype(np.promote_types(row.dtype, np.float32) if row.dtype.kind == "f" else float)


class OnlineClassifier:
    """For one episode: a function from each new row of features to the classes that a sense claims.

    It uses the classifier's own `stream` if there is one. Otherwise it averages the predictions over the window.

    Args:
        sense: The classifier and its window.
    """

    def __init__(self, sense: Sense) -> None:
        self._model = sense.classifier
        self._window = sense.window
        self._classes = np.asarray(self._model.classes_).tolist()
        self._threshold = getattr(self._model, "threshold", None)
        self._stream = self._model.stream(sense.window) if hasattr(self._model, "stream") else None
        self._recent: deque[Array] = deque()
        self._total = np.zeros(len(self._classes))

    def __call__(self, row: Array) -> Claims:
        """The classes that are claimed once one more sample has come.

        Args:
            row: That sample's features.
        """
        probabilities = self._stream(row) if self._stream else self._update_average(row)
        if self._threshold is None:
            return frozenset([self._classes[probabilities.argmax()]])
        return frozenset(self._classes[index] for index in np.flatnonzero(probabilities > self._threshold))

    def _update_average(self, row: Array) -> Array:
        if hasattr(self._model, "predict_proba"):
            newest = self._model.predict_proba(row[None])[0]
        else:
            newest = self._model.predict(row[None])[0] == self._model.classes_
        self._recent.append(newest)
        self._total = self._total + newest
        if len(self._recent) > self._window:
            self._total = self._total - self._recent.popleft()
        return self._total / len(self._recent)
