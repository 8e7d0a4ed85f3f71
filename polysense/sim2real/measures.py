"""How far apart two sets of recordings are. No recording is ever on both sides of a split."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.sim2real import features
from polysense.sim2real.features import FAMILIES, NAMES, Run
from polysense.viewer.reports.estimates import Estimate, percent, proportion

FOLDS, HALVINGS, TREES = 4, 4, 40


class Side(NamedTuple):
    runs: list[Run]
    cuts: list[Array]
    rows: list[Array]  # features of each recording's windows

    @property
    def groups(self) -> Array:
        """Recordings of one instance are one group, unless that leaves too few to split."""
        keys = [str(run.group) for run in self.runs]
        return np.unique(keys, return_inverse=True)[1] if len(set(keys)) >= FOLDS else np.arange(len(keys))

    def only(self, chosen: Array) -> "Side":
        return Side(*([each for each, kept in zip(part, chosen, strict=True) if kept] for part in self))  # type: ignore[arg-type]


class Cause(NamedTuple):
    family: str
    accuracy: float  # % with which that family alone tells them apart
    distance: float  # of its worst feature, in standard deviations
    evidence: str


def _forest(seed: int = 0) -> Any:
    return import_module("sklearn.ensemble").ExtraTreesClassifier(
        TREES, min_samples_leaf=2, class_weight="balanced", random_state=seed
    )


def told_apart(first: Side, second: Side, columns: Any = slice(None)) -> Estimate:
    """The balanced share of windows whose side a forest names, from recordings that it did not see."""
    rng, rows = np.random.default_rng(0), [each[:, columns] for each in (*first.rows, *second.rows)]
    sides = np.repeat([0, 1], [len(first.rows), len(second.rows)])
    folds = np.concatenate([rng.permutation(side.groups.max() + 1)[side.groups] % FOLDS for side in (first, second)])
    owners, every, hits = np.repeat(np.arange(len(rows)), list(map(len, rows))), np.vstack(rows), np.zeros(len(rows))
    for fold in np.unique(folds):
        held = folds[owners] == fold
        right = _forest().fit(every[~held], sides[owners][~held]).predict(every[held]) == sides[owners][held]
        hits += np.bincount(owners[held], right, len(rows)) / list(map(len, rows))
    return percent([hits[sides == 0], hits[sides == 1]])


def floor(real: Side) -> Estimate:
    """The same between halves of the real recordings. The interval spans those of a few ways of halving them."""
    rng, count = np.random.default_rng(1), real.groups.max() + 1
    halves = [rng.permutation(count)[real.groups] < count // 2 for _ in range(HALVINGS)]
    found = np.array([told_apart(real.only(half), real.only(~half)) for half in halves])
    return Estimate(float(found[:, 0].mean()), float(found[:, 1].min()), float(found[:, 2].max()))


def causes(simulated: Side, real: Side) -> list[Cause]:
    """The families of features, worst first."""
    ours, theirs, found = np.vstack(simulated.rows), np.vstack(real.rows), []
    middles = np.median(ours, 0), np.median(theirs, 0)
    distances = np.abs(ours.mean(0) - theirs.mean(0)) / np.sqrt((ours.var(0) + theirs.var(0)) / 2 + 1e-24)
    for family, names in FAMILIES.items():
        columns = [NAMES.index(name) for name in names]
        worst = columns[distances[columns].argmax()]
        a, b = (np.exp(each[worst]) if NAMES[worst] in features.LOGARITHMIC else each[worst] for each in middles)
        says = f"the {NAMES[worst]} is {a:.3g} simulated and {b:.3g} real"
        varies = np.ptp(np.vstack([ours, theirs])[:, columns], axis=0).any()
        accuracy = told_apart(simulated, real, columns).value if varies else 50.0
        found.append(Cause(family, accuracy, float(min(distances[worst], 1e6)), says))
    return sorted(found, key=lambda each: (-round(each.accuracy / 5), -each.distance))


def transfers(simulated: Side, real: Side, model: Callable[[], Any] | None) -> tuple[dict[str, Estimate], list[str]]:
    """Accuracy in naming whole recordings, by what it was trained and tested on; and the labels that both have."""
    labels = sorted({run.label for run in simulated.runs} & {run.label for run in real.runs})
    if len(labels) < 2:
        return {}, labels
    simulated, real = (side.only(np.isin([run.label for run in side.runs], labels)) for side in (simulated, real))

    def inputs(side: Side) -> Any:
        return [run.values for run in side.runs] if model else [*map(features.summary, side.cuts, side.rows)]

    def hits(train: Side, test: Side) -> Sequence[bool]:
        fitted = model() if model else _forest().set_params(n_estimators=200, min_samples_leaf=1)
        fitted.fit(inputs(train), [run.label for run in train.runs])
        return [said == run.label for said, run in zip(fitted.predict(inputs(test)), test.runs, strict=True)]

    # Each label's groups are dealt out in turn, so that every fold leaves some of each to train on.
    names, groups, folds = np.array([run.label for run in real.runs]), real.groups, np.zeros(len(real.runs), int)
    for label in labels:
        own = np.unique(groups[names == label], return_inverse=True)[1]
        folds[names == label] = (own if own.any() else np.arange(len(own))) % FOLDS
    found = {"simulated, tested on real": hits(simulated, real), "real, tested on simulated": hits(real, simulated)}
    if folds.any():
        found["real, tested on other real"] = [
            h for f in np.unique(folds) for h in hits(real.only(folds != f), real.only(folds == f))
        ]
    return {name: proportion(each) for name, each in found.items()}, labels
