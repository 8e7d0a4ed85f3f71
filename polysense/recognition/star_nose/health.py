"""How healthy each sense looks in a sample, judged against the samples that a model was trained on.

    health = share of sensors alive / (1 + (trouble / usual signal)²) / max(1, strangeness)

Trouble is noise, or gas that was there before the object, beyond any that training saw. Strangeness is the distance
to the nearest training touch, where 1 is what all but a few unseen touches of the known classes stay within.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from polysense.core.arrays import Array
from polysense.recognition.star_nose.samples import Samples, alive, compute_gas_responses

KEPT, NEAREST = 2000, 3  # training touches that are kept, and that a distance is the mean over
FAMILIAR = 0.98  # share of unseen touches of known classes that are not called strange
GAS = 0.4  # a response this far from all of training's is a warning


class Health(NamedTuple):
    """A row for each sample."""

    scores: dict[str, Array]  # by sense, from 0 to 1
    gas: Array  # the sensor that answers most to a gas that should not be there, or -1
    strangeness: Array  # of the senses that work, together; above 1 is like nothing in training


def _summary(sense: str, values: Array) -> Array:
    """A few numbers that say what a touch was like."""
    if sense == "smell":
        response = compute_gas_responses(values)
        return np.arcsinh((response[:, response.shape[1] // 2 :].mean(1) - response[:, 0]) / 0.05)
    pressed = values[np.arange(len(values)), values.sum((2, 3)).argmax(1)].clip(0)
    force = pressed.sum(2) + 1e-6
    focus, shares = np.log((pressed**2).sum(2) / force**2 + 0.02), force / force.sum(1, keepdims=True)
    mean = (focus * shares).sum(1)
    spread = np.sqrt(((focus - mean[:, None]) ** 2 * shares).sum(1))
    return np.column_stack([np.log1p(force.sum(1)), np.log1p(pressed.max((1, 2))), mean, spread])


def _background(response: Array) -> Array:
    """The response that was there all along. An object's own grows as the hand comes near, and so counts for none."""
    return (response.min(1) - np.ptp(response, axis=1)).clip(0)


def _noise(sense: str, values: Array) -> Array:
    if sense == "touch":
        return np.sqrt((values**2).mean((2, 3)).min(1))
    return (
        np.median(np.abs(np.diff(values[:, 1:], 2, axis=1)), (1, 2)) if values.shape[1] > 3 else np.zeros(len(values))
    )


@dataclass(eq=False)
class SenseHealth:
    def fit(self, samples: Samples, groups: Array) -> Self:
        """Samples in one of the `groups` come from one touch."""
        self.noise_, self.signal_, self.scales_, self.known_, self.radii_ = {}, {}, {}, {}, {}
        kept = np.unique(groups, return_index=True)[1]
        kept = kept[:: len(kept) // KEPT + 1]
        for sense, values in samples.items():
            self.noise_[sense] = float(np.quantile(_noise(sense, values), 0.995))
            change = np.sqrt(((values - values[:, :1]) ** 2).reshape(*values.shape[:2], -1).mean(2).max(1))
            self.signal_[sense] = float(np.median(change)) + 1e-9
            summary = _summary(sense, values[kept])
            self.scales_[sense] = summary.std(0) + 1e-6
            self.known_[sense] = (summary / self.scales_[sense]).astype(np.float32)
        if "smell" in samples:
            response = compute_gas_responses(samples["smell"])
            self.backgrounds_, self.peaks_ = _background(response[kept]), response.max((0, 1))
        apart = {sense: cdist(known, known, "sqeuclidean") for sense, known in self.known_.items()}
        for name, squares in {**apart, "both": sum(apart.values())}.items():
            np.fill_diagonal(squares, np.inf if len(kept) > NEAREST else 0)
            self.radii_[name] = float(np.quantile(_nearest(squares), FAMILIAR)) + 1e-9
        return self

    def __call__(self, samples: Samples) -> Health:
        count, working, scores, apart = len(next(iter(samples.values()))), {}, {}, {}
        gas, whiff = np.full(count, -1), np.zeros(count, bool)
        for sense, values in samples.items():
            trouble = (_noise(sense, values) - self.noise_[sense]).clip(0)
            if sense == "smell":
                response = compute_gas_responses(values)
                background, late = _background(response), np.median(response[:, -3:], 1)
                beyond = np.array([cdist(background, self.backgrounds_).min(1), (late - self.peaks_).max(1)])
                strongest = np.where(beyond[0] > beyond[1], background.argmax(1), late.argmax(1))
                gas, trouble = np.where(beyond.max(0) > GAS, strongest, -1), trouble + (beyond.max(0) - GAS / 2).clip(0)
                whiff = (gas < 0) & (beyond[1] > GAS / 2) & (beyond[0] <= GAS / 2)
            working[sense] = alive(values).reshape(count, -1).mean(1) / (1 + (trouble / self.signal_[sense]) ** 2)
            apart[sense] = cdist(_summary(sense, values) / self.scales_[sense], self.known_[sense], "sqeuclidean")
        strange = {sense: _nearest(squares) / self.radii_[sense] for sense, squares in apart.items()}
        scores = {sense: working[sense] / np.maximum(strange[sense], 1) for sense in samples}
        fit = np.array([each > 0.9 for each in working.values()])
        alone = (fit * list(strange.values())).max(0)
        both = _nearest(sum(apart.values())) / self.radii_["both"]  # type: ignore[arg-type]
        # A new smell that comes with the object, and is too weak for a warning, still makes the object strange.
        return Health(scores, gas, np.maximum(np.where(fit.all(0), both, alone), whiff * strange.get("smell", 0.0)))


def _nearest(squares: Array) -> Array:
    count = min(NEAREST, squares.shape[1])
    return np.sqrt(np.partition(squares, count - 1, axis=1)[:, :count]).mean(1)
