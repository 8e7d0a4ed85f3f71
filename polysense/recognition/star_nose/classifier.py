"""What every model of touch and smell does once trained: weigh its senses, reject the unknown, and run online."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.recognition.labels import Labels, encode_labels
from polysense.recognition.neural import DenseClassifier, Watcher
from polysense.recognition.star_nose.health import Health, SenseHealth
from polysense.recognition.star_nose.samples import Samples, check_samples, count_samples, select_samples

Trust = Mapping[str, float | Array]

UNKNOWN = "unknown"
INFERENCE_BATCH = 512  # samples, which bounds the memory
MAX_HISTORY = 1024  # frames that a stream keeps; past that it keeps every other one


class Verdict(NamedTuple):
    """An open-set prediction for one sample.

    Attributes:
        label: A class, or "unknown".
        chances: Each class's probability.
        health: Each sense's, from 0 to 1.
        gas: A warning: the index of the sensor that responds most to a gas that should not be there. Otherwise None.
    """

    label: Any
    chances: dict[Any, float]
    health: dict[str, float]
    gas: int | None


class TouchSmellClassifier(DenseClassifier):
    """A network on touch and smell. Training needs the `learn` extra; a trained one needs only NumPy.

    Samples are a dict of `touch`, (samples, frames, digits, taxels) in kPa, and `smell`, (samples, frames, sensors) as
    R/R0.

    Attributes:
        senses: Those that it reads.
        confidence: The least probability on which `identify` names a class.
        shapes_: By sense, the shape of one training sample.
        health_: The detector of faults and of novel objects.
    """

    senses: Sequence[str]
    confidence: float

    @abstractmethod
    def _train(self, samples: Samples, class_indices: Array, watch: Watcher | None) -> None:
        """Initialise and optimise `weights_`."""

    @abstractmethod
    def _compute_logits(self, samples: Samples, trust: Mapping[str, Array]) -> Array:
        """(samples, classes), given each sense's (samples,) trust."""

    def fit(self, samples: Samples, labels: Labels, groups: Labels | None = None, watch: Watcher | None = None) -> Self:
        """Train from scratch.

        Args:
            samples: Arrays by sense.
            labels: One for each sample.
            groups: The same value for all samples of one touch. Without it, near copies make "unknown" too frequent.
            watch: Is given the model so far and its mean loss, twenty times.

        Returns:
            This classifier.
        """
        samples = check_samples(samples, self.senses)
        count = count_samples(samples)
        self.classes_ = np.unique(labels)
        class_indices = encode_labels(self.classes_, labels, count)
        groups = np.arange(count) if groups is None else groups
        if np.shape(groups) != (count,):
            raise InputError(f"give each of the {count} samples one group")
        self.shapes_ = {sense: list(values.shape[1:]) for sense, values in samples.items()}
        self.health_ = SenseHealth().fit(samples, np.asarray(groups))
        self._train(samples, class_indices, watch)
        return self

    def health(self, samples: Samples) -> Health:
        """Judge each sense against training. Dead sensors, noise, gas and novelty all lower its score.

        Args:
            samples: Arrays by sense.

        Returns:
            Scores, gas warnings and novelty, with a row for each sample.
        """
        samples = self._check_samples(samples)
        parts = [self.health_(select_samples(samples, rows)) for rows in _split_batches(samples)]
        return Health(
            scores={sense: np.concatenate([part.scores[sense] for part in parts]) for sense in self.senses},
            gas=np.concatenate([part.gas for part in parts]),
            strangeness=np.concatenate([part.strangeness for part in parts]),
        )

    def predict_proba(self, samples: Samples, trust: Trust | None = None) -> Array:
        """Estimate class probabilities.

        Args:
            samples: Arrays by sense.
            trust: By sense, a weight from 0 to 1, or one for each sample. A sense that is left out has 1. By default
                each has its health.

        Returns:
            (samples, classes) probabilities.
        """
        samples = self._check_samples(samples)
        if trust is None:
            trust = self.health(samples).scores
        weights = self._check_trust(trust, count_samples(samples))
        logits = [
            self._compute_logits(select_samples(samples, rows), select_samples(weights, rows))
            for rows in _split_batches(samples)
        ]
        return softmax(np.concatenate(logits), 1)

    def predict(self, samples: Samples, trust: Trust | None = None) -> Array:
        """Choose the most probable class, however improbable.

        Args:
            samples: Arrays by sense.
            trust: As for `predict_proba`.

        Returns:
            (samples,) labels.
        """
        best = self.predict_proba(samples, trust).argmax(1)
        return self.classes_[best]

    def identify(self, samples: Samples) -> list[Verdict]:
        """Classify, but say "unknown" of a sample that is like nothing in training, or where no class stands out.

        Args:
            samples: Arrays by sense.

        Returns:
            A verdict for each sample.
        """
        health = self.health(samples)
        probabilities = self.predict_proba(samples, health.scores)
        any_sense_works = sum(health.scores.values()) > 0
        known = (probabilities.max(1) >= self.confidence) & (health.strangeness <= 1) & any_sense_works
        classes = self.classes_.tolist()
        return [
            Verdict(
                label=classes[row.argmax()] if known[i] else UNKNOWN,
                chances=dict(zip(classes, row.tolist(), strict=True)),
                health={sense: float(scores[i]) for sense, scores in health.scores.items()},
                gas=None if health.gas[i] < 0 else int(health.gas[i]),
            )
            for i, row in enumerate(probabilities)
        ]

    def stream(self) -> Callable[[Mapping[str, Array]], Verdict]:
        """Start identifying one touch online. Begin before contact.

        Returns:
            A function from each observation to the verdict so far.
        """
        self._check_fitted()
        return _OnlineTouch(self)

    def _check_samples(self, samples: Samples) -> Samples:
        self._check_fitted()
        samples = check_samples(samples, self.senses)
        for sense, values in samples.items():
            expected = tuple(self.shapes_[sense])
            if values.shape[1:] != expected:
                raise InputError(f"it was trained on {sense} of shape {expected}, not {values.shape[1:]}")
        return samples

    def _check_trust(self, trust: Trust, count: int) -> dict[str, Array]:
        """Each sense's trust, as (count,) float32."""
        if not set(trust) <= {"touch", "smell"}:
            raise InputError(f"trust is for touch and smell, not {', '.join(trust)}")
        weights = {sense: np.broadcast_to(trust.get(sense, 1.0), count).astype(np.float32) for sense in self.senses}
        for values in weights.values():
            check_range("trust", float(values.min()), 0, 1)
            check_range("trust", float(values.max()), 0, 1)
        return weights


class _OnlineTouch:
    """Identifies a touch from frames spread evenly over all that has been observed, the last being the newest."""

    def __init__(self, model: TouchSmellClassifier) -> None:
        self._model = model
        self._history: list[dict[str, Array]] = []
        self._steps = 0
        self._stride = 1  # steps between the frames of the history

    def __call__(self, observation: Mapping[str, Array]) -> Verdict:
        senses = self._model.senses
        for sense in senses:
            if sense not in observation:
                raise InputError(f"the observation has no {sense!r}")
        newest = {sense: np.array(observation[sense]) for sense in senses}
        if self._steps % self._stride == 0:
            self._history.append(newest)
        if len(self._history) > MAX_HISTORY:
            self._history = self._history[::2]
            self._stride *= 2
        self._steps += 1

        count = self._model.shapes_[senses[0]][0]
        frames = [self._history[int((i + 0.5) / count * len(self._history))] for i in range(count - 1)]
        frames.append(newest)
        sample = {sense: np.array([frame[sense] for frame in frames])[None] for sense in senses}
        return self._model.identify(sample)[0]


def _split_batches(samples: Samples) -> Iterator[slice]:
    for start in range(0, count_samples(samples), INFERENCE_BATCH):
        yield slice(start, start + INFERENCE_BATCH)
