"""Naive Bayes on whole states, as in Miralles et al. (2022).

    score(class) = sum over samples of log P(state | class)
    P(state | class) = (times seen in the class + smoothing) / (its samples + smoothing x states seen in any)

Classes are equally likely beforehand. A state that was never seen says nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive
from polysense.recognition.shapes.sequences import SequenceClassifier, labelled
from polysense.recognition.training import class_numbers


@dataclass(eq=False)
class StateBayes(SequenceClassifier):
    """Counts how often each class shows each state of up to 63 switches."""

    smoothing: float = 1.0

    def fit(self, sequences: Sequence[Array], labels: Sequence[Any] | Array) -> Self:
        """Learn from sequences of (samples, switches), with one label each."""
        check_positive("smoothing", self.smoothing)
        sequences = labelled(sequences, labels)
        if sequences[0].shape[1] > 63:
            raise InputError(f"a state may have at most 63 switches, not {sequences[0].shape[1]}")
        self.classes_, self.width_ = np.unique(labels), sequences[0].shape[1]
        self.states_, self.counts_ = np.zeros(0, np.int64), np.zeros((0, len(self.classes_)))
        return self.partial_fit(np.concatenate(sequences), np.repeat(labels, list(map(len, sequences))))

    def partial_fit(self, samples: Array, labels: Sequence[Any] | Array) -> Self:
        """Count more samples, with one label each."""
        codes = self._codes(self.checked(samples))
        numbers = class_numbers(self.classes_, labels, len(codes))
        states, places = np.unique(np.concatenate([self.states_, codes]), return_inverse=True)
        counts = np.zeros((len(states), len(self.classes_)))
        counts[places[: len(self.states_)]] = self.counts_
        np.add.at(counts, (places[len(self.states_) :], numbers), 1)
        smoothed = counts + self.smoothing
        self.states_, self.counts_, self.logs_ = states, counts, np.log(smoothed / smoothed.sum(0))
        return self

    def evidence(self, sequence: Array) -> list[Array]:
        codes = self._codes(sequence)
        places = np.minimum(np.searchsorted(self.states_, codes), len(self.states_) - 1)
        return [self.logs_[places] * (self.states_[places] == codes)[:, None]]

    def _codes(self, sequence: Array) -> Array:
        return sequence @ (1 << np.arange(self.width_, dtype=np.int64))
