"""A dilated temporal network, which reads how switches change as well as their states.

Each level merges two segments of the level below into one that is twice as long, and each level has its own
classification head. Training windows are short, and are augmented with changes of speed and with stuck switches, so
that the network leans on no one recording's quirks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.extras import require_module
from polysense.recognition.labels import Labels, encode_labels
from polysense.recognition.neural import ArrayOrTensor, DenseClassifier, Layers, NumpyLayers, relu
from polysense.recognition.shapes.sequences import SequenceClassifier, check_training_sequences

BATCH_SIZE = 48  # windows, assumed
LEARNING_RATE = 4e-3  # assumed


@dataclass(eq=False)
class PadNetwork(SequenceClassifier, DenseClassifier):
    """A temporal network on binary touch pads. Training needs the `learn` extra; a trained one needs only NumPy.

    `prepare_inputs` takes windows of one length. The module of `to_module` returns (windows, classes, levels) logits:
    each level's mean over the window. Their mean over the levels is the window's score.

    Attributes:
        layers: The number of merging levels. The longest segment has 2 ** layers samples.
        units: Features of a segment, at every level.
        first_units: Hidden units of the encoder of single samples.
        window: Samples in a training window.
        steps: Training batches. `partial_fit` takes a twentieth as many.
        faults: The probability that a switch is stuck throughout a training window.
        stretch: Training windows are played at speeds from exp(-stretch) to exp(stretch).
        decay: AdamW's weight decay.
        seed: Of the first weights and of the batches.
        first_: The replay buffer of `fit`: samples, each followed by its class index.
        later_: The replay buffer of all calls to `partial_fit`, in the same layout and no longer.
    """

    layers: int = 3
    units: int = 96
    first_units: int = 256
    window: int = 16
    steps: int = 8000
    faults: float = 0.03
    stretch: float = 0.3
    decay: float = 0.1
    seed: int = 0

    @property
    def spans(self) -> tuple[int, ...]:  # type: ignore[override]
        """The samples in a segment at each level: 1, 2, 4 and so on."""
        return tuple(2**level for level in range(self.layers + 1))

    def fit(self, sequences: Sequence[Array], labels: Labels) -> Self:
        """Train from scratch.

        Args:
            sequences: Each is (samples, switches) of 0 and 1, and holds at least one training window at full speed.
            labels: One for each sequence.

        Returns:
            This classifier.
        """
        sequences, sample_labels = check_training_sequences(sequences, labels)
        check_range("a training window", self.window, self.spans[-1])
        if min(map(len, sequences)) < self._reach:
            raise InputError(f"each sequence needs at least {self._reach} samples, or else choose a shorter window")
        rng = np.random.default_rng(self.seed)
        self.classes_ = np.unique(labels)
        self.width_ = sequences[0].shape[1]
        self._initialise(rng)
        self.first_ = self._make_examples(np.concatenate(sequences), sample_labels)
        self.later_ = self.first_[:0]
        return self._train([self.first_], self.steps, rng)

    def partial_fit(self, samples: Array, labels: Labels) -> Self:
        """Go on training, and replay the earlier samples beside the new.

        Switches that never change in the later samples are taken to be stuck, so the first samples are also replayed
        with those switches stuck.

        Args:
            samples: (samples, switches) of 0 and 1, consecutive in time.
            labels: One for each sample, from `classes_`.

        Returns:
            This classifier.
        """
        examples = self._make_examples(samples, labels)
        self.later_ = np.concatenate([self.later_, examples])[-len(self.first_) :]
        rng = np.random.default_rng([self.seed, len(self.later_)])
        stuck = np.flatnonzero(np.ptp(self.later_[:, :-1], axis=0) == 0)
        first_with_faults = self.first_.copy()
        first_with_faults[:, stuck] = self.later_[0, stuck]
        groups = [self.later_, self.first_, first_with_faults, first_with_faults]
        return self._train(groups, self.steps // 20 + 1, rng)

    @override
    def compute_evidence(self, sequence: Array) -> list[Array]:
        """Run the network on every segment, and scale it so that a training window's evidence adds up to its logits."""
        logits = self._score_segments(NumpyLayers(self.weights_), np, sequence.astype(np.float32), overlapping=True)
        return [level / self.window / (self.layers + 1) for level in logits]

    @override
    def _layer_sizes(self) -> Iterator[tuple[str, int, int]]:
        yield "encoder_0", self.width_, self.first_units
        yield "encoder_1", self.first_units, self.units
        for level in range(1, self.layers + 1):
            yield f"merge_{level}", 2 * self.units, self.units
        for level in range(self.layers + 1):
            yield f"head_{level}", self.units, len(self.classes_)

    @override
    def _forward(self, layers: Layers, xp: ModuleType, windows: ArrayOrTensor) -> ArrayOrTensor:
        logits = self._score_segments(layers, xp, windows, overlapping=False)
        return xp.stack([level.mean(1) for level in logits], 2)

    @override
    def _compute_inputs(self, data: Sequence[Array] | Array) -> dict[str, Array]:
        windows = [self._check_sequence(window) for window in data]
        if len({len(window) for window in windows}) != 1:
            raise InputError("the module takes one or more windows, all of one length")
        return {"windows": np.array(windows, np.float32)}

    def _score_segments(
        self, layers: Layers, xp: ModuleType, samples: ArrayOrTensor, overlapping: bool
    ) -> list[ArrayOrTensor]:
        """From (..., samples, switches) to (..., segments, classes) logits for each level that fits."""
        hidden = relu(layers["encoder_0"](2 * samples - 0.5))
        hidden = relu(layers["encoder_1"](hidden))
        logits = [layers["head_0"](hidden)]
        for level in range(1, self.layers + 1):
            dilation = 2 ** (level - 1) if overlapping else 1
            stride = 1 if overlapping else 2
            if hidden.shape[-2] <= dilation:
                break
            earlier = hidden[..., :-dilation:stride, :]
            later = hidden[..., dilation::stride, :]
            merged = relu(layers[f"merge_{level}"](xp.concatenate([earlier + later, later - earlier], -1)))
            hidden = (earlier + later) / 2 + merged / 2
            logits.append(layers[f"head_{level}"](hidden))
        return logits

    @property
    def _reach(self) -> int:
        """The samples that a training window covers at the highest speed."""
        return int(np.ceil(self.window * np.exp(self.stretch)))

    def _make_examples(self, samples: Array, labels: Labels) -> Array:
        """Samples, each followed by its class index."""
        samples = self._check_sequence(samples)
        class_indices = encode_labels(self.classes_, labels, len(samples))
        return np.column_stack([samples, class_indices]).astype(np.min_scalar_type(len(self.classes_)))

    def _draw_window_starts(self, groups: list[Array], steps: int, rng: np.random.Generator) -> Array:
        """(steps, windows) rows of the concatenated groups. Groups have equal shares, as have the classes in each."""
        shares = []
        offset = 0
        for group in groups:
            classes = group[:, -1]
            starts = np.flatnonzero(classes[: 1 - self._reach] == classes[self._reach - 1 :])  # that end in their class
            if len(starts):
                balance = 1 / np.bincount(classes[starts])[classes[starts]]
                shares.append(
                    offset + rng.choice(starts, (steps, BATCH_SIZE // len(groups)), p=balance / balance.sum())
                )
            offset += len(group)
        return np.hstack(shares)

    def _draw_windows(self, examples: Array, starts: Array, rng: np.random.Generator) -> Array:
        """(windows, samples, switches) booleans, each at its own speed and with its own stuck switches."""
        speeds = np.exp(rng.uniform(-self.stretch, self.stretch, (len(starts), 1)))
        rows = (starts[:, None] + np.arange(self.window) * speeds).astype(int)
        windows = examples[rows, :-1] > 0
        stuck_on, stuck_off = rng.random((2, len(starts), 1, self.width_)) < self.faults / 2
        return (windows | stuck_on) & ~stuck_off

    def _train(self, groups: list[Array], steps: int, rng: np.random.Generator) -> Self:
        torch = require_module("torch")
        cross_entropy = torch.nn.functional.cross_entropy
        examples = np.concatenate(groups)
        batches = iter(self._draw_window_starts(groups, steps, rng))

        def compute_loss(module: Any) -> Any:
            starts = next(batches)
            logits = module(torch.from_numpy(self._draw_windows(examples, starts, rng)).float())
            targets = torch.from_numpy(examples[starts, -1]).long()
            # Each level must also do well alone, since a short window has only the first few.
            each_level = cross_entropy(logits, targets[:, None].expand(-1, logits.shape[2]))
            return each_level + cross_entropy(logits.mean(2), targets)

        self._optimise(compute_loss, steps, LEARNING_RATE, self.decay)
        return self
