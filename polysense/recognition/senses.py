"""Any classifier, as the monitor sees it: a stream goes in, and claims come out."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError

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


class Reader:
    """For one episode: a function from each new row to the classes that a sense claims."""

    def __init__(self, sense: Sense) -> None:
        model = sense.classifier
        self._model, self._window = model, sense.window
        self._labels, self._threshold = np.asarray(model.classes_).tolist(), getattr(model, "threshold", None)
        self._stream = model.stream(sense.window) if hasattr(model, "stream") else None
        self._total = np.zeros(len(self._labels))
        self._recent: deque[Array] = deque()

    def __call__(self, row: Array) -> Claims:
        chances = self._stream(row) if self._stream else self._averaged(row)
        numbers = [chances.argmax()] if self._threshold is None else np.flatnonzero(chances > self._threshold)
        return frozenset(self._labels[number] for number in numbers)

    def _averaged(self, row: Array) -> Array:
        model, recent, soft = self._model, self._recent, hasattr(self._model, "predict_proba")
        recent.append(model.predict_proba(row[None])[0] if soft else model.predict(row[None])[0] == model.classes_)
        self._total = self._total + recent[-1] - (recent.popleft() if len(recent) > self._window else 0)
        return self._total / len(recent)
