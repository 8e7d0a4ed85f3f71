"""What classifiers of binary sequences share: evidence that adds up over a window, in batch and online."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError
from polysense.recognition.labels import Labels


class SequenceClassifier(ABC):
    """Classifies a window of samples. A sample is a row of binary switches, such as touch pads, where 1 is on.

    A window's score for a class is the sum of the evidence of every segment of samples that lies wholly inside it,
    so nothing from before a window ever counts.

    Attributes:
        spans: The lengths of the segments that give evidence, in samples, shortest first.
        classes_: (classes,) sorted labels.
        width_: The number of switches in a sample.
    """

    spans: tuple[int, ...] = (1,)
    classes_: Array
    width_: int

    @abstractmethod
    def compute_evidence(self, sequence: Array) -> list[Array]:
        """Score every segment of a sequence.

        Args:
            sequence: (samples, switches) booleans.

        Returns:
            For each span that fits in the sequence, (segments, classes) log likelihoods in order of time.
        """

    def window_scores(self, sequence: Array, length: int) -> Array:
        """Score every sliding window at once.

        Args:
            sequence: (samples, switches) of 0 and 1.
            length: Samples in a window.

        Returns:
            (samples - length + 1, classes) scores. The highest of a row is that window's prediction.
        """
        sequence = self._check_sequence(sequence)
        if not isinstance(length, int | np.integer) or not 1 <= length <= len(sequence):
            raise InputError(f"a window must hold from 1 to {len(sequence)} samples, not {length!r}")
        scores = np.zeros((len(sequence) - length + 1, len(self.classes_)))
        for span, evidence in zip(self.spans, self.compute_evidence(sequence), strict=False):
            if span <= length:
                cumulative = np.cumsum(np.pad(evidence, ((1, 0), (0, 0))), axis=0, dtype=float)
                scores += cumulative[length - span + 1 :] - cumulative[: len(scores)]
        return scores

    def running_scores(self, sequence: Array, length: int) -> Array:
        """Score the window that ends at each sample, as `stream` would. The first windows are short.

        Args:
            sequence: (samples, switches) of 0 and 1.
            length: Samples in a full window.

        Returns:
            (samples, classes) scores.
        """
        sequence = self._check_sequence(sequence)
        scores = np.zeros((len(sequence), len(self.classes_)))
        for span, evidence in zip(self.spans, self.compute_evidence(sequence), strict=False):
            if span <= length:
                cumulative = np.cumsum(evidence, axis=0, dtype=float)
                segments_in_window = length - span + 1
                scores[span - 1 :] += cumulative
                scores[length:] -= cumulative[: max(len(cumulative) - segments_in_window, 0)]
        return scores

    def predict(self, windows: Sequence[Array] | Array) -> Array:
        """Classify windows.

        Args:
            windows: Each is (samples, switches) of 0 and 1. Their lengths may differ.

        Returns:
            (windows,) labels.
        """
        best = self.predict_proba(windows).argmax(1)
        return self.classes_[best]

    def predict_proba(self, windows: Sequence[Array] | Array) -> Array:
        """Estimate class probabilities. They are overconfident, since samples are taken to be independent.

        Args:
            windows: Each is (samples, switches) of 0 and 1. Their lengths may differ.

        Returns:
            (windows, classes) probabilities.
        """
        return softmax([self.window_scores(window, len(window))[0] for window in windows], axis=1)

    def stream(self, length: int) -> "SlidingWindow":
        """Start classifying online.

        Args:
            length: Samples in the sliding window.

        Returns:
            A function from each new sample, (switches,), to the (classes,) probabilities of the window that it ends.
        """
        if not isinstance(length, int | np.integer) or length < 1:
            raise InputError(f"a window must hold a whole number of samples from 1, not {length!r}")
        return SlidingWindow(self, length)

    def _check_sequence(self, sequence: Any) -> Array:
        if not hasattr(self, "classes_"):
            raise PolysenseError(f"call fit() before using this {type(self).__name__}")
        return _check_switches(sequence, self.width_)


class SlidingWindow:
    """Classifies the latest samples of a stream, at a fixed cost for each sample.

    Args:
        classifier: A fitted one.
        length: Samples in the window.
    """

    def __init__(self, classifier: SequenceClassifier, length: int) -> None:
        self._classifier = classifier
        self._length = length
        self._spans = [span for span in classifier.spans if span <= length]
        self._recent: deque[Array] = deque(maxlen=self._spans[-1])
        # For each sample in the window, the evidence of the segments that start there, and so leave with it.
        self._expiring: deque[Array] = deque()
        self._scores: Any = 0.0

    def __call__(self, sample: Array) -> Array:
        """Each class's probability, (classes,), over the window that ends with one more sample.

        Args:
            sample: (switches,), each 0 or 1.
        """
        classifier = self._classifier
        self._recent.append(classifier._check_sequence([sample])[0])
        if len(self._expiring) == self._length:
            self._scores = self._scores - self._expiring.popleft()
        self._expiring.append(np.zeros(len(classifier.classes_)))
        for span, evidence in zip(self._spans, classifier.compute_evidence(np.array(self._recent)), strict=False):
            newest = evidence[-1]
            self._expiring[-span] += newest
            self._scores = self._scores + newest.astype(float)
        odds = np.exp(self._scores - self._scores.max())
        return odds / odds.sum()


def check_training_sequences(sequences: Sequence[Array], labels: Labels) -> tuple[list[Array], Array]:
    """Check sequences against each other and against their labels.

    Args:
        sequences: Each is (samples, switches) of 0 and 1.
        labels: One for each sequence.

    Returns:
        The sequences as booleans, and the label of each of their samples in turn.
    """
    if not len(sequences) or len(sequences) != len(labels):
        raise InputError(f"give one label for each sequence, not {len(labels)} for {len(sequences)}")
    width = _check_switches(sequences[0]).shape[1]
    checked = [_check_switches(sequence, width) for sequence in sequences]
    return checked, np.repeat(labels, [len(sequence) for sequence in checked])


def _check_switches(sequence: Any, width: int | None = None) -> Array:
    """(samples, switches) as booleans."""
    values = np.asarray(sequence)
    if values.ndim != 2 or not values.size or (width and values.shape[1] != width):
        raise InputError(f"a sequence must have shape (samples, {width or 'switches'}), not {values.shape}")
    on = values == 1
    if not (on | (values == 0)).all():
        raise InputError("a sequence of switches may hold only 0 and 1")
    return on
