"""What recognisers of on/off sequences share: evidence that adds up over a window, in batch and as a stream."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError


class SequenceClassifier(ABC):
    """Names what a run of samples came from. A sample is a row of switches, such as pads, where 1 is on.

    A window's score for a class is the sum of the evidence of every stretch of samples that lies wholly
    inside it, so nothing from before a window ever counts.
    """

    spans: tuple[int, ...] = (1,)  # samples in each kind of stretch
    classes_: Array
    width_: int

    @abstractmethod
    def evidence(self, sequence: Array) -> list[Array]:
        """For each span, (stretches, classes): the evidence of each stretch, in order."""

    def window_scores(self, sequence: Array, length: int) -> Array:
        """(windows, classes) for every window of `length` samples, in order. The highest is the verdict."""
        sequence = self.checked(sequence)
        if not isinstance(length, int | np.integer) or not 1 <= length <= len(sequence):
            raise InputError(f"a window must hold from 1 to {len(sequence)} samples, not {length!r}")
        scores = np.zeros((len(sequence) - length + 1, len(self.classes_)))
        for span, each in zip(self.spans, self.evidence(sequence), strict=False):
            if span <= length:
                totals = np.cumsum(np.pad(each, ((1, 0), (0, 0))), axis=0, dtype=float)
                scores += totals[length - span + 1 :] - totals[: len(scores)]
        return scores

    def running_scores(self, sequence: Array, length: int) -> Array:
        """(samples, classes): what `stream(length)` would score after each sample."""
        sequence = self.checked(sequence)
        scores = np.zeros((len(sequence), len(self.classes_)))
        for span, each in zip(self.spans, self.evidence(sequence), strict=False):
            if span <= length:
                totals, count = np.cumsum(each, axis=0, dtype=float), length - span + 1
                scores[span - 1 :] += totals
                scores[length:] -= totals[: max(len(totals) - count, 0)]
        return scores

    def predict(self, windows: Sequence[Array] | Array) -> Array:
        """A label for each window, which is (samples, switches)."""
        best = self.predict_proba(windows).argmax(1)
        return self.classes_[best]

    def predict_proba(self, windows: Sequence[Array] | Array) -> Array:
        """(windows, classes). Samples are taken to be independent, which they are not, so it is overconfident."""
        return softmax([self.window_scores(window, len(window))[0] for window in windows], axis=1)

    def stream(self, length: int) -> "Stream":
        """A function from each new sample to the probabilities given the last `length` samples."""
        if not isinstance(length, int | np.integer) or length < 1:
            raise InputError(f"a window must hold a whole number of samples from 1, not {length!r}")
        return Stream(self, length)

    def checked(self, sequence: Any) -> Array:
        """A sequence that this fitted classifier can read."""
        if not hasattr(self, "classes_"):
            raise PolysenseError(f"call fit() before using this {type(self).__name__}")
        return switches(sequence, self.width_)


class Stream:
    """A sliding window, at a fixed cost for each sample."""

    def __init__(self, classifier: SequenceClassifier, length: int) -> None:
        spans = [span for span in classifier.spans if span <= length]
        self._classifier, self._length = classifier, length
        self._recent: deque[Array] = deque(maxlen=spans[-1])
        self._expiring: deque[Array] = deque()  # what leaves the window with each of its samples
        self._total: Any = 0.0

    def __call__(self, sample: Array) -> Array:
        self._recent.append(self._classifier.checked([sample])[0])
        if len(self._expiring) == self._length:
            self._total = self._total - self._expiring.popleft()
        self._expiring.append(np.zeros(len(self._classifier.classes_)))
        for span, each in zip(self._classifier.spans, self._classifier.evidence(np.array(self._recent)), strict=False):
            self._expiring[-span] += each[-1]
            self._total = self._total + each[-1].astype(float)
        odds = np.exp(self._total - self._total.max())
        return odds / odds.sum()


def switches(sequence: Any, width: int | None = None) -> Array:
    """(samples, switches) as booleans."""
    values = np.asarray(sequence)
    if values.ndim != 2 or not values.size or values.shape[1] != (width or values.shape[1]):
        raise InputError(f"a sequence must have shape (samples, {width or 'switches'}), not {values.shape}")
    on = values == 1
    if not (on | (values == 0)).all():
        raise InputError("a sequence of switches may hold only 0 and 1")
    return on


def labelled(sequences: Sequence[Array], labels: Sequence[Any] | Array) -> list[Array]:
    """Sequences to train on, checked against each other and against their labels."""
    if not len(sequences) or len(sequences) != len(labels):
        raise InputError(f"give one label for each sequence, not {len(labels)} for {len(sequences)}")
    width = switches(sequences[0]).shape[1]
    return [switches(sequence, width) for sequence in sequences]
