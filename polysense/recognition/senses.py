"""Any classifier, as the monitor sees it: a stream goes in, and claims come out."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.arrays import Array
from polysense.errors import InputError

Claims = frozenset[Any]


@dataclass(frozen=True)
class Sense:
    """A fitted classifier with scikit-learn's `classes_`, and `predict_proba` or `predict`. With `partial_fit`
    it can be repaired.

    `features` turns one observation into the classifier's row; by default it is flattened. A verdict rests on the
    last `window` samples. If the classifier has a `threshold`, it claims every class above that, and otherwise
    the likeliest.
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

    def row(self, observation: Array) -> Array:
        row = np.asarray(self.features(observation))
        return row.astype(np.promote_types(row.dtype, np.float32) if row.dtype.kind == "f" else float)

    def reader(self) -> Callable[[Array], Claims]:
        """For one episode: a function from each new row to the classes that are claimed."""
        model = self.classifier
        labels, threshold = np.asarray(model.classes_).tolist(), getattr(model, "threshold", None)
        chances = model.stream(self.window) if hasattr(model, "stream") else self._averaged()

        def read(row: Array) -> Claims:
            found = chances(row)
            numbers = [found.argmax()] if threshold is None else np.flatnonzero(found > threshold)
            return frozenset(labels[number] for number in numbers)

        return read

    def _averaged(self) -> Callable[[Array], Array]:
        model, total = self.classifier, np.zeros(len(self.classifier.classes_))
        recent: deque[Array] = deque()

        def chances(row: Array) -> Array:
            nonlocal total
            soft = hasattr(model, "predict_proba")
            recent.append(model.predict_proba(row[None])[0] if soft else model.predict(row[None])[0] == model.classes_)
            total = total + recent[-1] - (recent.popleft() if len(recent) > self.window else 0)
            return total / len(recent)

        return chances
