"""An SVM, a ResNet and a capsule network, with the same care for each.

All get the same levelled pictures and the same augmentation. Each tries three settings on the validation set, at a
quarter of its full effort, and is then trained with the best: once on upright pictures, and once on turned ones.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np

from polysense import recognition
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.extras import require_module
from polysense.recognition.capsule.classifier import (
    ROTATED_FRACTION,
    augment_images,
    estimate_peak_level,
    normalise_images,
)

SHOTS, REPEATS = (1, 5), 3  # real pictures of each object; draws of them
EFFORT = {"Capsule network": 1, "ResNet": 3, "SVM": 2}  # times the steps: a step of theirs costs far less
TRAININGS = {"upright": False, "turned": True}


class Pictures(NamedTuple):
    values: Array
    labels: Array
    each: int  # in a row that come from one instance

    def turned(self) -> "Pictures":
        return self._replace(values=augment_images(self.values, seeding.generator("turned"), 1, 0))


@dataclass
class SupportVectors:
    """An RBF machine on principal components of the pixels and of histograms of gradients. It is fitted to twelve
    augmented pictures for each of its `steps`."""

    steps: int = 1300
    rate: float = 1.0  # of the kernel's fall, against scikit-learn's usual
    turn: bool = True
    seed: int = 0

    def _features(self, levels: Array) -> Array:
        hog, cell = require_module("skimage.feature").hog, (levels.shape[1] // 4,) * 2
        slopes = [hog(each, 9, cell, (4, 4), "L2") for each in levels]
        stride = max(levels.shape[1] // 32, 1)
        return np.hstack([levels[:, ::stride, ::stride].reshape(len(levels), -1), 4 * np.array(slopes)])

    def fit(self, pictures: Array, labels: Array) -> Self:
        rng, self._scale = np.random.default_rng(self.seed), estimate_peak_level(pictures)
        chosen = np.resize(rng.permutation(len(labels)), 12 * self.steps)
        features = self._features(
            normalise_images(augment_images(pictures[chosen], rng, ROTATED_FRACTION * self.turn), self._scale)
        )
        self._axes = (
            import_module("sklearn.decomposition").PCA(min(64, len(chosen)), random_state=self.seed).fit(features)
        )
        reduced = self._axes.transform(features)
        self._machine = (
            import_module("sklearn.svm").SVC(C=20, gamma=self.rate / reduced.var(0).sum()).fit(reduced, labels[chosen])
        )
        return self

    def predict(self, pictures: Array) -> Array:
        return self._machine.predict(self._axes.transform(self._features(normalise_images(pictures, self._scale))))


def _capsules(side: int) -> Callable[..., Any]:
    return recognition.CapsuleNetwork.of_the_paper if side > 100 else recognition.CapsuleNetwork


def contestants(side: int) -> dict[str, tuple[Callable[..., Any], tuple[float, ...]]]:
    """How to make each, and the three values of `rate` that it tries."""
    capsule_rates = (5e-5, 2e-4, 8e-4) if side > 100 else (1e-3, 3e-3, 1e-2)
    return {
        "Capsule network": (_capsules(side), capsule_rates),
        "ResNet": (recognition.ResNet, (2e-3, 6e-3, 2e-2)),
        "SVM": (SupportVectors, (1.0, 3.0, 9.0)),
    }


class Entry(NamedTuple):
    said: dict[tuple[str, str], Array]  # on the test set, by training and by test
    seconds: float  # of one full training
    validation: float  # share right, trained and tested turned
    model: Any  # a network that was trained on turned pictures


def entered(name: str, sets: dict[str, Pictures], steps: int, seed: int) -> Entry:
    (make, rates), (train, labels, _) = contestants(sets["train"].values.shape[1])[name], sets["train"]
    steps *= EFFORT[name]
    check, said = sets["validation"].turned(), {}

    def right(model: Any) -> float:
        return float(np.mean(model.predict(check.values) == check.labels))

    rate = max(rates, key=lambda rate: right(make(steps=steps // 4 + 1, rate=rate, seed=seed).fit(train, labels)))
    for training, turn in TRAININGS.items():
        started = time.process_time()
        model = make(steps=steps, rate=rate, turn=turn, seed=seed).fit(train, labels)
        seconds = time.process_time() - started
        for test, pictures in zip(TRAININGS, (sets["test"], sets["test"].turned()), strict=True):
            said[training, test] = model.predict(pictures.values)
    return Entry(said, seconds, right(model), None if name == "SVM" else model)


def few_shot(name: str, pretrained: Any, sets: dict[str, Pictures], shots: int, steps: int, seed: int) -> Array:
    """(2, held-out pictures): the share of draws that got each right, from scratch and from the simulated start.
    Nothing is chosen here, so the validation pictures are held out too."""
    (train, labels, _), hits = sets["train"], []
    held, truth = (np.concatenate([sets["validation"][i], sets["test"][i]]) for i in (0, 1))
    steps, rate = steps * EFFORT[name], contestants(train.shape[1])[name][1][1]
    for repeat in range(REPEATS):
        rng = seeding.generator(seed, "shots", shots, repeat)
        chosen = np.concatenate([rng.permutation(np.flatnonzero(labels == each))[:shots] for each in np.unique(labels)])
        fresh = (
            replace(pretrained, steps=steps, rate=rate, batch=min(pretrained.batch, 32), seed=repeat) for _ in range(2)
        )
        models = (
            each.fit(train[chosen], labels[chosen], start)
            for each, start in zip(fresh, (None, pretrained), strict=True)
        )
        hits.append([model.predict(held) == truth for model in models])
    return np.mean(hits, 0)
