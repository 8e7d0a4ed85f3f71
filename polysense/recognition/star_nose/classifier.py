"""What every model of touch and smell does once it is trained: weigh its senses, doubt itself, and run online."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_range
from polysense.recognition.star_nose.health import Health, SenseHealth
from polysense.recognition.star_nose.samples import Samples, checked, select_samples
from polysense.recognition.training import class_numbers

UNKNOWN = "unknown"
AT_ONCE = 512  # samples
MOST_FRAMES = 1024  # that a stream remembers; past that it keeps every other one
Trust = Mapping[str, float | Array]


class Verdict(NamedTuple):
    label: Any  # a class, or "unknown"
    chances: dict[Any, float]
    health: dict[str, float]
    gas: int | None  # a warning: the number of the sensor that answers most to a gas that should not be there


class TouchSmellClassifier(ABC):
    """Training needs the `learn` extra; a trained one needs only NumPy. `confidence` is the least probability that
    it will name a class on."""

    senses: Sequence[str]
    confidence: float

    @abstractmethod
    def _train(self, samples: Samples, numbers: Array, watch: Callable[[Any, float], None] | None) -> None: ...

    @abstractmethod
    def _scores(self, samples: Samples, trust: Mapping[str, Array]) -> Array:
        """Log probabilities, but for a constant."""

    def fit(
        self,
        samples: Samples,
        labels: Sequence[Any] | Array,
        groups: Sequence[Any] | Array | None = None,
        watch: Callable[[Any, float], None] | None = None,
    ) -> Self:
        """`groups` says which samples come from one touch; without it, near copies make "unknown" too ready.
        `watch` is given the model so far and its loss, twenty times."""
        samples = checked(samples, self.senses)
        count = len(next(iter(samples.values())))
        self.classes_ = np.unique(labels)
        numbers, groups = class_numbers(self.classes_, labels, count), np.arange(count) if groups is None else groups
        if np.shape(groups) != (count,):
            raise InputError(f"give each of the {count} samples one group")
        self.shapes_ = {sense: list(values.shape[1:]) for sense, values in samples.items()}
        self.health_ = SenseHealth().fit(samples, np.asarray(groups))
        self._train(samples, numbers, watch)
        return self

    def _batches(self, samples: Samples) -> list[tuple[slice, Samples]]:
        if not hasattr(self, "weights_"):
            raise PolysenseError(f"call fit() before using this {type(self).__name__}")
        samples = checked(samples, self.senses)
        for sense, values in samples.items():
            if list(values.shape[1:]) != self.shapes_[sense]:
                raise InputError(
                    f"it was trained on {sense} of shape {tuple(self.shapes_[sense])}, not {values.shape[1:]}"
                )
        parts = [slice(first, first + AT_ONCE) for first in range(0, len(values), AT_ONCE)]
        return [(part, select_samples(samples, part)) for part in parts]

    def health(self, samples: Samples) -> Health:
        found = [self.health_(batch) for _, batch in self._batches(samples)]
        scores = {sense: np.concatenate([each.scores[sense] for each in found]) for sense in self.senses}
        return Health(scores, np.concatenate([f.gas for f in found]), np.concatenate([f.strangeness for f in found]))

    def predict_proba(self, samples: Samples, trust: Trust | None = None) -> Array:
        """(samples, classes). `trust` weighs each sense, from 0 to 1; by default it is the sense's health."""
        batches = self._batches(samples)
        count = batches[-1][0].start + len(batches[-1][1][self.senses[0]])
        given = self.health(samples).scores if trust is None else trust
        if not set(given) <= {"touch", "smell"}:
            raise InputError(f"trust is for touch and smell, not {', '.join(given)}")
        each = {sense: np.broadcast_to(given.get(sense, 1.0), count).astype(np.float32) for sense in self.senses}
        for value in (np.min(list(each.values())), np.max(list(each.values()))):
            check_range("trust", float(value), 0, 1)
        return softmax(np.concatenate([self._scores(batch, select_samples(each, part)) for part, batch in batches]), 1)

    def predict(self, samples: Samples, trust: Trust | None = None) -> Array:
        """The likeliest class of each sample, however unlikely."""
        best = self.predict_proba(samples, trust).argmax(1)
        return self.classes_[best]

    def identify(self, samples: Samples) -> list[Verdict]:
        """A class for each sample, or "unknown" if it is like nothing in training, or no class stands out."""
        health = self.health(samples)
        chances, classes = self.predict_proba(samples, health.scores), self.classes_.tolist()
        sure = (chances.max(1) >= self.confidence) & (health.strangeness <= 1) & (sum(health.scores.values()) > 0)
        return [
            Verdict(
                classes[row.argmax()] if sure[i] else UNKNOWN,
                dict(zip(classes, row.tolist(), strict=True)),
                {sense: float(scores[i]) for sense, scores in health.scores.items()},
                None if health.gas[i] < 0 else int(health.gas[i]),
            )
            for i, row in enumerate(chances)
        ]

    def stream(self) -> Callable[[Mapping[str, Array]], Verdict]:
        """For one touch, begun before contact: a function from each observation to the verdict so far."""
        history: list[list[Array]] = []
        seen, stride = 0, 1

        def update(observation: Mapping[str, Array]) -> Verdict:
            nonlocal seen, stride
            if absent := [sense for sense in self.senses if sense not in observation]:
                raise InputError(f"the observation has no {absent[0]!r}")
            now = [np.array(observation[sense]) for sense in self.senses]
            if seen % stride == 0:
                history.append(now)
            if len(history) > MOST_FRAMES:
                history[:], stride = history[::2], 2 * stride
            seen, frames = seen + 1, self.shapes_[self.senses[0]][0]
            chosen = [*(history[int((i + 0.5) / frames * len(history))] for i in range(frames - 1)), now]
            return self.identify({s: np.array([[each[i] for each in chosen]]) for i, s in enumerate(self.senses)})[0]

        return update
