"""A network that reads how switches change, as well as how they stand.

Each layer joins two stretches of the layer below into one that is twice as long, and each has its own say in
the score. It is trained on short windows that are sped up, slowed down and given faulty switches, so that it
leans on no one recording's quirks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.extras import require_module
from polysense.recognition.shapes.sequences import SequenceClassifier, labelled
from polysense.recognition.training import class_numbers, descend, layer

BATCH = 48


@dataclass(eq=False)
class PadNetwork(SequenceClassifier):
    """Training needs the `learn` extra; a trained one needs only NumPy."""

    layers: int = 3
    units: int = 96
    first_units: int = 256
    window: int = 16  # samples in a training window
    steps: int = 8000
    faults: float = 0.03  # chance that a switch is stuck for a training window
    stretch: float = 0.3  # windows are played at speeds from exp(-stretch) to exp(stretch)
    decay: float = 0.1
    seed: int = 0

    @property
    def spans(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(2**i for i in range(self.layers + 1))

    def fit(self, sequences: Sequence[Array], labels: Sequence[Any] | Array) -> Self:
        """Learn from sequences of (samples, switches), with one label each."""
        sequences, rng = labelled(sequences, labels), np.random.default_rng(self.seed)
        check_range("a training window", self.window, self.spans[-1])
        if min(map(len, sequences)) < self._longest:
            raise InputError(f"each sequence needs at least {self._longest} samples, or else choose a shorter window")
        self.classes_, self.width_ = np.unique(labels), sequences[0].shape[1]
        wide, units = self.first_units, self.units
        sizes = [(self.width_, wide), (wide, units), *[(2 * units, units)] * self.layers]
        sizes += [(units, len(self.classes_))] * (self.layers + 1)
        self.weights_ = [part for size in sizes for part in layer(rng, *size)]
        self.first_ = self._taught(np.concatenate(sequences), np.repeat(labels, list(map(len, sequences))))
        self.later_ = self.first_[:0]
        return self._learn([self.first_], self.steps, rng)

    def partial_fit(self, samples: Array, labels: Sequence[Any] | Array) -> Self:
        """Go on learning from a run of samples with one label each, beside all that it has been shown before.

        Switches that never move in the later samples are taken to be stuck, so the earlier samples are also
        gone over with those stuck.
        """
        self.later_ = np.concatenate([self.later_, self._taught(samples, labels)])[-len(self.first_) :]
        rng = np.random.default_rng([self.seed, len(self.later_)])
        stuck, spoilt = np.append(np.ptp(self.later_[:, :-1], axis=0) == 0, False), self.first_.copy()
        spoilt[:, stuck] = self.later_[0, stuck]
        return self._learn([self.later_, self.first_, spoilt, spoilt], self.steps // 20 + 1, rng)

    @property
    def _longest(self) -> int:
        return int(np.ceil(self.window * np.exp(self.stretch)))

    def _taught(self, samples: Array, labels: Sequence[Any] | Array) -> Array:
        """Samples, each followed by its class's number."""
        samples = self.checked(samples)
        numbers = class_numbers(self.classes_, labels, len(samples))
        return np.column_stack([samples, numbers]).astype(np.min_scalar_type(len(self.classes_)))

    def _learn(self, groups: list[Array], steps: int, rng: np.random.Generator) -> Self:
        """Each group has an equal share of the windows, and so has each class within it."""
        torch, every, pools, first = require_module("torch"), np.concatenate(groups), [], 0
        for group in groups:
            numbers = group[:, -1]
            starts = np.flatnonzero(numbers[: 1 - self._longest] == numbers[self._longest - 1 :])
            if len(starts):
                chances = 1 / np.bincount(numbers[starts])[numbers[starts]]
                pools.append(first + rng.choice(starts, (steps, BATCH // len(groups)), p=chances / chances.sum()))
            first += len(group)
        batches = iter(np.hstack(pools))

        def loss(weights: list[Any]) -> Any:
            starts = next(batches)
            speeds = np.exp(rng.uniform(-self.stretch, self.stretch, (len(starts), 1)))
            windows = every[(starts[:, None] + np.arange(self.window) * speeds).astype(int), :-1] > 0
            stuck = rng.random((2, len(starts), 1, self.width_)) < self.faults / 2
            said = _evidence(weights, torch.from_numpy((windows | stuck[0]) & ~stuck[1]).float(), torch.cat, tiled=True)
            scores, truth = torch.stack([each.mean(1) for each in said], 2), torch.from_numpy(every[starts, -1]).long()
            # Each layer must do well alone, since a short window has only the first few.
            alone = torch.nn.functional.cross_entropy(scores, truth[:, None].expand(-1, len(said)))
            return alone + torch.nn.functional.cross_entropy(scores.mean(2), truth)

        self.weights_ = descend(self.weights_, loss, steps, 4e-3, self.decay)
        return self

    def evidence(self, sequence: Array) -> list[Array]:
        said = _evidence(self.weights_, sequence.astype(np.float32), np.concatenate)
        return [each / self.window / len(self.spans) for each in said]


def _evidence(weights: list[Any], samples: Any, join: Any, tiled: bool = False) -> list[Any]:
    """In NumPy or torch, for (..., samples, switches). `tiled` takes only stretches that do not overlap."""
    layers = (len(weights) // 2 - 3) // 2

    def through(number: int, values: Any) -> Any:
        return values @ weights[2 * number] + weights[2 * number + 1]

    hidden = through(1, through(0, 2 * samples - 0.5).clip(0)).clip(0)
    said = [through(layers + 2, hidden)]
    for i in range(layers):
        apart, stride = (1, 2) if tiled else (2**i, 1)
        if hidden.shape[-2] <= apart:
            break
        early, late = hidden[..., :-apart:stride, :], hidden[..., apart::stride, :]
        hidden = (early + late) / 2 + through(2 + i, join([early + late, late - early], -1)).clip(0) / 2
        said.append(through(layers + 3 + i, hidden))
    return said
