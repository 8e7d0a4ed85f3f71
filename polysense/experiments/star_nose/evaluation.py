"""Training each model, and putting it through the paper's tests."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polysense import recognition
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.experiments.star_nose.episodes import SHARD_COUNTS, SampleSet, concatenate_sets
from polysense.recognition.star_nose.samples import select_samples
from polysense.viewer.reports.estimates import Estimate, estimate_percent

OURS = "Experts"
PAPER_ACCURACY = {"smell": 66.7, "touch": 81.9, "BOT": 91.2, "BOT-R": 93.8, "BOT-F": 94.7, "BOT-M": 96.9, OURS: None}
HAZARD_MODELS = ("smell", "touch", "BOT", "BOT-M", OURS)  # those that are also tested under the hazards
NOISE_LEVELS = (0.05, 0.1, 0.15, 0.2)
NOISE_SCALES: dict[str, Any] = {"spread": np.std, "range": np.ptp}  # what a level of noise is a share of
DEAD_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)  # of the sensors
FEW_SHOT_EPISODES = 3  # of each class, as many as the real recordings leave to train on
HAZARD_STRIDE = 5  # under a hazard, one sample in this many is tested
LEARNING_CURVE_SAMPLES = 500
NO_GAS = -1


class Predictions(NamedTuple):
    """A model's answers on one test set. Each field is (samples,).

    Attributes:
        predicted: Class names.
        labels: The true ones.
        episodes: The number of each sample's episode.
        unweighted: What it predicted with equal weights on the senses.
    """

    predicted: Array
    labels: Array
    episodes: Array
    unweighted: Array

    def score_episodes(self) -> Array:
        """Compute the share of each episode's samples that are right, as (episodes,)."""
        episodes = np.unique(self.episodes, return_inverse=True)[1]
        return np.bincount(episodes, self.predicted == self.labels) / np.bincount(episodes)

    def estimate_accuracy(self) -> Estimate:
        """Estimate the accuracy in %, with an interval that resamples episodes."""
        return estimate_percent([self.score_episodes()])


class Warnings(NamedTuple):
    """What a model said of each episode's first sample, beside its class.

    Attributes:
        unknown: (episodes,) whether it called the object unknown.
        gas: (episodes,) the index of the gas sensor whose gas it warned of, or `NO_GAS`.
    """

    unknown: Array
    gas: Array


class Evaluation(NamedTuple):
    """How one model did.

    Attributes:
        predictions: By test: `test`, a hazard's key in `plan_dataset`, (`blocked`, fingers), (noise scale, level) or
            (`dead`, share).
        learning_curve: For BOT-M, (cycles, 3): the loss, and the accuracy from 0 to 1 in training and in test.
        warnings: By test, for BOT-M and our model.
    """

    predictions: dict[Any, Predictions]
    learning_curve: Array
    warnings: dict[Any, Warnings]


def train_and_test(name: str, sets: dict[Any, SampleSet], steps: int, seed: int, few_shot: bool = False) -> Evaluation:
    """Train one model, and test it.

    Args:
        name: One of `PAPER_ACCURACY`.
        sets: The samples of each plan in `plan_dataset`.
        steps: Of a BOT network's training. Our model takes two and a half times as many.
        seed: Of the training, and of the noise and damage in the tests.
        few_shot: Train on only `FEW_SHOT_EPISODES` of each class, and test without hazards.

    Returns:
        Its evaluation.
    """
    train = sets["train"]
    if few_shot:
        train = train.select(train.episodes < FEW_SHOT_EPISODES * len(set(train.labels)))
    model: Any
    if name == OURS:
        model = recognition.Experts(steps=5 * steps // 2, seed=seed)
    else:
        model = recognition.BOT(name, steps=steps, seed=seed)
    learning_curve = []

    def record_cycle(model: Any, loss: float) -> None:
        subsets = [samples.subsample(LEARNING_CURVE_SAMPLES) for samples in (train, sets["test"])]
        accuracies = [np.mean(model.predict(subset.samples, {}) == subset.labels) for subset in subsets]
        learning_curve.append([loss, *accuracies])

    model.fit(train.samples, train.labels, train.episodes, record_cycle if name == "BOT-M" else None)

    tests = {"test": sets["test"]}
    if name in HAZARD_MODELS and not few_shot:
        tests |= _build_hazard_tests(sets, seed)
    predictions = {}
    warnings = {}
    for key, test in tests.items():
        predicted = model.predict(test.samples)
        unweighted = model.predict(test.samples, {}) if name == "BOT-M" else predicted
        predictions[key] = Predictions(predicted, test.labels, test.episodes, unweighted)
        if name in ("BOT-M", OURS):
            warnings[key] = _collect_warnings(model, test)
    return Evaluation(predictions, np.array(learning_curve), warnings)


def _collect_warnings(model: Any, test: SampleSet) -> Warnings:
    _, first_samples = np.unique(test.episodes, return_index=True)
    verdicts = model.identify(select_samples(test.samples, first_samples))
    unknown = np.array([verdict.label == recognition.UNKNOWN for verdict in verdicts])
    gas = np.array([NO_GAS if verdict.gas is None else verdict.gas for verdict in verdicts])
    return Warnings(unknown, gas)


def _build_hazard_tests(sets: dict[Any, SampleSet], seed: int) -> dict[Any, SampleSet]:
    """The simulated hazards, and the plain test set with noise added and with sensors dead."""
    stride = slice(None, None, HAZARD_STRIDE)
    simulated = {key: samples for key, samples in sets.items() if key not in ("train", "test") and key[0] != "debris"}
    simulated |= _group_by_blocked_fingers(sets)
    tests = {key: samples.select(stride) for key, samples in simulated.items()}

    rng = seeding.generator(seed, "damage")
    test = sets["test"].select(stride)
    for scale, measure in NOISE_SCALES.items():
        sizes = {sense: float(measure(values)) for sense, values in sets["train"].samples.items()}
        for level in NOISE_LEVELS:
            noisy = {
                sense: values + rng.normal(0, level * sizes[sense], values.shape)
                for sense, values in test.samples.items()
            }
            tests[scale, level] = replace(test, samples=noisy)
    for share in DEAD_SHARES:
        damaged = {sense: _kill_sensors(values, share, rng) for sense, values in test.samples.items()}
        tests["dead", share] = replace(test, samples=damaged)
    return tests


def _kill_sensors(values: Array, share: float, rng: np.random.Generator) -> Array:
    """(samples, frames, ...) with a random share of each sample's sensors at zero, as the `dead` fault leaves them."""
    sensor_count = values[0, 0].size
    ranks = rng.random((len(values), sensor_count)).argsort(axis=1)
    alive = ranks >= round(share * sensor_count)
    return values * alive.reshape(len(values), 1, *values.shape[2:])


def _group_by_blocked_fingers(sets: dict[Any, SampleSet]) -> dict[Any, SampleSet]:
    """The episodes with debris, by how many fingers it really blocked."""
    parts = []
    for count in SHARD_COUNTS:
        part = sets["debris", count]
        parts.append(replace(part, episodes=part.episodes * len(SHARD_COUNTS) + count))  # keeps the numbers distinct
    pooled = concatenate_sets(parts)
    return {("blocked", n): pooled.select(pooled.blocked == n) for n in SHARD_COUNTS if (pooled.blocked == n).any()}
