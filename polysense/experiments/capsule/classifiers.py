"""An SVM, a ResNet and a capsule network, trained with the same care for each.

All get the same normalised images and the same augmentation. Each tries three values of one hyperparameter on the
validation set, with a quarter of its steps, and is then trained with the best: once without rotation, and once with.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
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

NETWORKS = ("Capsule network", "ResNet")
CLASSIFIERS = (*NETWORKS, "SVM")
STEP_FACTORS = {"Capsule network": 1, "ResNet": 3, "SVM": 2}  # a step of the other two costs far less
ORIENTATIONS = ("upright", "turned")  # of training or test images: as they are, or rotated at random
SHOTS = (1, 5)  # real training images of each class
FEW_SHOT_DRAWS = 3
FEW_SHOT_BATCH = 32
MAX_SMALL_IMAGE = 100  # pixels a side; a larger image gets the paper's own capsule architecture
IMAGES_PER_SVM_STEP = 12
PRINCIPAL_COMPONENTS = 64


class ImageSet(NamedTuple):
    """Labelled tactile images.

    Attributes:
        images: (images, rows, columns), square.
        labels: (images,) class names.
        per_instance: How many consecutive images come from one object instance.
    """

    images: Array
    labels: Array
    per_instance: int

    def rotate(self) -> "ImageSet":
        """Rotate each image by a random angle, which is the same on every call."""
        return self._replace(images=augment_images(self.images, seeding.generator("turned"), 1, 0))


Splits = dict[str, ImageSet]  # train, validation and test


@dataclass
class SupportVectors:
    """An RBF support vector machine on principal components of the pixels and of histograms of oriented gradients.

    Its fields are named as the networks' are, so that one search serves all three.

    Attributes:
        steps: It is fitted to `IMAGES_PER_SVM_STEP` augmented images for each.
        rate: The kernel's gamma, as a multiple of scikit-learn's default.
        turn: Whether the augmentation rotates images.
        seed: Of the augmentation.
    """

    steps: int = 1300
    rate: float = 1.0
    turn: bool = True
    seed: int = 0

    def fit(self, images: Array, labels: Array) -> Self:
        """Train it.

        Args:
            images: (images, rows, columns), square.
            labels: (images,) class names.

        Returns:
            Itself.
        """
        from sklearn.decomposition import PCA
        from sklearn.svm import SVC

        rng = np.random.default_rng(self.seed)
        self._peak_level = estimate_peak_level(images)
        indices = np.resize(rng.permutation(len(labels)), IMAGES_PER_SVM_STEP * self.steps)
        features = self._compute_features(augment_images(images[indices], rng, ROTATED_FRACTION * self.turn))
        self._pca = PCA(min(PRINCIPAL_COMPONENTS, len(indices)), random_state=self.seed).fit(features)
        components = self._pca.transform(features)
        self._svm = SVC(C=20, gamma=self.rate / components.var(axis=0).sum()).fit(components, labels[indices])
        return self

    def predict(self, images: Array) -> Array:
        """Classify images.

        Args:
            images: (images, rows, columns), of the size that it was trained on.

        Returns:
            (images,) class names.
        """
        return self._svm.predict(self._pca.transform(self._compute_features(images)))

    def _compute_features(self, images: Array) -> Array:
        hog = require_module("skimage.feature").hog
        images = normalise_images(images, self._peak_level)
        size = images.shape[1]
        cell = (size // 4, size // 4)
        histograms = [
            hog(image, orientations=9, pixels_per_cell=cell, cells_per_block=(4, 4), block_norm="L2")
            for image in images
        ]
        stride = max(size // 32, 1)
        pixels = images[:, ::stride, ::stride].reshape(len(images), -1)
        return np.hstack([pixels, 4 * np.array(histograms)])


def _get_search_space(name: str, image_size: int) -> tuple[Callable[..., Any], tuple[float, float, float]]:
    """How to make a classifier, and the values of `rate` that it tries."""
    if name == "SVM":
        return SupportVectors, (1.0, 3.0, 9.0)
    if name == "ResNet":
        return recognition.ResNet, (2e-3, 6e-3, 2e-2)
    if image_size > MAX_SMALL_IMAGE:
        return recognition.CapsuleNetwork.of_the_paper, (5e-5, 2e-4, 8e-4)
    return recognition.CapsuleNetwork, (1e-3, 3e-3, 1e-2)


class Evaluation(NamedTuple):
    """How one classifier did.

    Attributes:
        predictions: (test images,) class names, by the `ORIENTATIONS` of training and of test.
        training_time: Processor seconds of one full training.
        validation_accuracy: From 0 to 1, trained and tested with rotation.
        model: The network that was trained with rotation. None for the SVM.
    """

    predictions: dict[tuple[str, str], Array]
    training_time: float
    validation_accuracy: float
    model: Any


def train_and_test(name: str, splits: Splits, steps: int, seed: int) -> Evaluation:
    """Choose a classifier's `rate`, train it with and without rotation, and test each both ways.

    Args:
        name: One of `CLASSIFIERS`.
        splits: The images.
        steps: Of training, before the classifier's `STEP_FACTORS`.
        seed: Of the training.

    Returns:
        Its evaluation.
    """
    train = splits["train"]
    validation = splits["validation"].rotate()
    tests = {"upright": splits["test"], "turned": splits["test"].rotate()}
    make_model, rates = _get_search_space(name, train.images.shape[1])
    steps *= STEP_FACTORS[name]

    def validate_model(model: Any) -> float:
        return float(np.mean(model.predict(validation.images) == validation.labels))

    def try_rate(rate: float) -> float:
        return validate_model(make_model(steps=steps // 4 + 1, rate=rate, seed=seed).fit(train.images, train.labels))

    best_rate = max(rates, key=try_rate)
    predictions = {}
    for training in ORIENTATIONS:
        started = time.process_time()
        model = make_model(steps=steps, rate=best_rate, turn=training == "turned", seed=seed)
        model.fit(train.images, train.labels)
        training_time = time.process_time() - started
        for testing, test in tests.items():
            predictions[training, testing] = model.predict(test.images)
    return Evaluation(predictions, training_time, validate_model(model), model if name in NETWORKS else None)


def measure_few_shot(name: str, pretrained: Any, splits: Splits, shots: int, steps: int, seed: int) -> Array:
    """Train a network on a few real images of each class: from scratch, and by fine-tuning.

    Args:
        name: One of `NETWORKS`.
        pretrained: That network, trained on simulated images.
        splits: The real images. Nothing is chosen here, so the validation images are held out with the test images.
        shots: Training images of each class.
        steps: Of training, before the network's `STEP_FACTORS`.
        seed: Of the draws of training images.

    Returns:
        (2, held-out images): the share of draws that got each image right, from scratch and pretrained.
    """
    train = splits["train"]
    held_out_images = np.concatenate([splits["validation"].images, splits["test"].images])
    held_out_labels = np.concatenate([splits["validation"].labels, splits["test"].labels])
    _, (_, middle_rate, _) = _get_search_space(name, train.images.shape[1])
    settings = {
        "steps": steps * STEP_FACTORS[name],
        "rate": middle_rate,
        "batch": min(pretrained.batch, FEW_SHOT_BATCH),
    }
    indices_by_class = [np.flatnonzero(train.labels == label) for label in np.unique(train.labels)]

    correct = np.zeros((FEW_SHOT_DRAWS, 2, len(held_out_labels)), bool)
    for draw in range(FEW_SHOT_DRAWS):
        rng = seeding.generator(seed, "shots", shots, draw)
        chosen = np.concatenate([rng.permutation(indices)[:shots] for indices in indices_by_class])
        for i, start in enumerate((None, pretrained)):
            model = replace(pretrained, **settings, seed=draw).fit(train.images[chosen], train.labels[chosen], start)
            correct[draw, i] = model.predict(held_out_images) == held_out_labels
    return correct.mean(axis=0)
