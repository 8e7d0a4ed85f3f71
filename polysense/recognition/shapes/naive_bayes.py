"""Naive Bayes on whole states, as in Miralles et al. (2022).

    score(class) = sum over samples of log P(state | class)
    P(state | class) = (times seen in the class + smoothing) / (its samples + smoothing x states seen in any)

The prior over classes is uniform. A state that was never seen gives no evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive
from polysense.recognition.labels import Labels, encode_labels
from polysense.recognition.shapes.sequences import SequenceClassifier, check_training_sequences

MAX_SWITCHES = 63  # a state is packed into the bits of an int64


@dataclass(eq=False)
class StateBayes(SequenceClassifier):
    """Counts how often each class shows each joint state of up to 63 switches.

    Attributes:
        smoothing: The pseudo-count of additive (Laplace) smoothing.
        states_: (states,) sorted bit patterns that have been seen.
        counts_: (states, classes) times that each was seen.
        logs_: (states, classes) log P(state | class).
    """

    smoothing: float = 1.0

    def fit(self, sequences: Sequence[Array], labels: Labels) -> Self:
        """Count the states of labelled sequences.

        Args:
            sequences: Each is (samples, switches) of 0 and 1.
            labels: One for each sequence.

        Returns:
            This classifier.
        """
        check_positive("smoothing", self.smoothing)
        sequences, sample_labels = check_training_sequences(sequences, labels)
        width = sequences[0].shape[1]
        if width > MAX_SWITCHES:
            raise InputError(f"a state may have at most {MAX_SWITCHES} switches, not {width}")
        self.classes_ = np.unique(labels)
        self.width_ = width
        self.states_ = np.zeros(0, np.int64)
        self.counts_ = np.zeros((0, len(self.classes_)))
        return self.partial_fit(np.concatenate(sequences), sample_labels)

    def partial_fit(self, samples: Array, labels: Labels) -> Self:
        """Count more samples.

        Args:
            samples: (samples, switches) of 0 and 1.
            labels: One for each sample, from `classes_`.

        Returns:
            This classifier.
        """
        new_states = self._pack_states(self._check_sequence(samples))
        class_indices = encode_labels(self.classes_, labels, len(new_states))
        states, rows = np.unique(np.concatenate([self.states_, new_states]), return_inverse=True)
        old_rows, new_rows = np.split(rows, [len(self.states_)])
        counts = np.zeros((len(states), len(self.classes_)))
        counts[old_rows] = self.counts_
        np.add.at(counts, (new_rows, class_indices), 1)
        smoothed = counts + self.smoothing
        self.states_ = states
        self.counts_ = counts
        self.logs_ = np.log(smoothed / smoothed.sum(0))
        return self

    @override
    def compute_evidence(self, sequence: Array) -> list[Array]:
        """Look up each sample's log likelihoods."""
        states = self._pack_states(sequence)
        rows = np.minimum(np.searchsorted(self.states_, states), len(self.states_) - 1)
        seen = self.states_[rows] == states
        return [self.logs_[rows] * seen[:, None]]

    def _pack_states(self, sequence: Array) -> Array:
        return sequence @ (1 << np.arange(self.width_, dtype=np.int64))
