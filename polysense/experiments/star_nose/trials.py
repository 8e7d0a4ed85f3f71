"""Training each model, and putting it through the paper's tests."""

from typing import Any, NamedTuple

import numpy as np

from polysense import recognition
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.experiments.star_nose.episodes import Touches, together
from polysense.recognition.star_nose.samples import Samples, select_samples
from polysense.viewer.reports.estimates import Estimate, estimate_percent

OURS = "Experts"
PAPER = {"smell": 66.7, "touch": 81.9, "BOT": 91.2, "BOT-R": 93.8, "BOT-F": 94.7, "BOT-M": 96.9, OURS: None}
NOISES, DEAD = (0.05, 0.1, 0.15, 0.2), (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
SCALES = {"spread": np.std, "range": np.ptp}  # what a level of noise is a share of
FEW = 3  # episodes of each class, as many as the real recordings leave to train on
THINNED = 5  # under noise or damage, one sample in this many is tested


class Answers(NamedTuple):
    said: Array
    labels: Array
    episodes: Array
    unaided: Array  # what it said with equal weights on the senses

    def hits(self, unaided: bool = False) -> Array:
        """The share right in each episode."""
        numbers = np.unique(self.episodes, return_inverse=True)[1]
        return np.bincount(numbers, (self.unaided if unaided else self.said) == self.labels) / np.bincount(numbers)

    def accuracy(self, unaided: bool = False) -> Estimate:
        return estimate_percent([self.hits(unaided)])


class Trial(NamedTuple):
    answers: dict[Any, Answers]  # by test
    curve: Array  # for each cycle: loss, and the shares right in training and test
    verdicts: dict[Any, Array]  # by test: whether each episode's first sample was unknown, and the gas warned of


def by_blocking(sets: dict[Any, Touches]) -> dict[Any, Touches]:
    """The episodes with debris, by how many fingers it did block."""
    parts = [sets["debris", count] for count in range(5)]
    every = together(
        [Touches(p.samples, p.labels, p.episodes * len(parts) + i, p.blocked) for i, p in enumerate(parts)]
    )
    return {("blocked", n): every.only(every.blocked == n) for n in range(5) if (every.blocked == n).any()}


def _spoilt(sets: dict[Any, Touches], seed: int) -> dict[Any, Touches]:
    """Test samples with noise added, and with sensors dead as the `dead` fault leaves them."""
    rng, test = seeding.generator(seed, "damage"), sets["test"].only(slice(None, None, THINNED))
    changed: dict[Any, Samples] = {}
    for scale, measure in SCALES.items():
        sizes = {sense: float(measure(values)) for sense, values in sets["train"].samples.items()}  # type: ignore[operator]
        for level in NOISES:
            changed[scale, level] = {s: v + rng.normal(0, level * sizes[s], v.shape) for s, v in test.samples.items()}
    for share in DEAD:
        changed["dead", share] = {}
        for sense, values in test.samples.items():
            order = rng.random((len(values), values[0, 0].size)).argsort(1)
            alive = order >= round(share * order.shape[1])
            changed["dead", share][sense] = values * alive.reshape(len(values), 1, *values.shape[2:])
    return {key: Touches(samples, test.labels, test.episodes, test.blocked) for key, samples in changed.items()}


def tried(name: str, sets: dict[Any, Touches], steps: int, seed: int, few: bool = False) -> Trial:
    train, curve = sets["train"], []
    if few:
        train = train.only(train.episodes < FEW * len(set(train.labels)))
    ours = name == OURS
    model = (
        recognition.Experts(steps=5 * steps // 2, seed=seed) if ours else recognition.BOT(name, steps=steps, seed=seed)
    )

    def watch(model: Any, loss: float) -> None:
        some = [each.only(slice(None, None, len(each.labels) // 500 + 1)) for each in (train, sets["test"])]
        curve.append([loss, *(np.mean(model.predict(each.samples, {}) == each.labels) for each in some)])

    model.fit(train.samples, train.labels, train.episodes, watch if name == "BOT-M" else None)
    tests = {"test": sets["test"]}
    if not few and name not in ("BOT-R", "BOT-F"):
        hazards = {key: each for key, each in sets.items() if key not in ("train", "test") and key[0] != "debris"}
        tests |= {key: each.only(slice(None, None, THINNED)) for key, each in (hazards | by_blocking(sets)).items()}
        tests |= _spoilt(sets, seed)
    answers, verdicts = {}, {}
    for key, test in tests.items():
        said = model.predict(test.samples)
        unaided = model.predict(test.samples, {}) if name == "BOT-M" else said
        answers[key] = Answers(said, test.labels, test.episodes, unaided)
        if name in ("BOT-M", OURS):
            found = model.identify(select_samples(test.samples, np.unique(test.episodes, return_index=True)[1]))
            verdicts[key] = np.array([(v.label == recognition.UNKNOWN, -1 if v.gas is None else v.gas) for v in found])
    return Trial(answers, np.array(curve), verdicts)
