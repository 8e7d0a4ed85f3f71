"""How healthy each sense looks in a sample, judged against the samples that a model was trained on.

    health = fraction of sensors alive / (1 + (disturbance / usual signal)²) / max(1, novelty)

A disturbance is noise, or gas that was there before the object, beyond any that training saw. Novelty (`strangeness`)
is the distance to the nearest training touches, where 1 is what all but a few unseen touches of the known classes stay
within.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from polysense.core.arrays import Array
from polysense.recognition.star_nose.samples import Samples, compute_gas_responses, count_samples, find_live_channels

MAX_REFERENCES = 2000  # training touches that are kept
NEIGHBOURS = 3  # that a distance is the mean over, assumed
FAMILIAR_QUANTILE = 0.98  # the fraction of unseen touches of known classes that are not called novel, assumed
NOISE_QUANTILE = 0.995  # of the training samples' noise, above which noise is a disturbance; assumed
GAS_WARNING = 0.4  # in -ln(R/R0), assumed: a response this far from all of training's is a warning
MIN_INTEGRITY = 0.9  # of a sense that counts towards the novelty of the object, assumed


class Health(NamedTuple):
    """The state of the senses, with a row for each sample.

    Attributes:
        scores: By sense, (samples,) from 0 to 1.
        gas: (samples,) the index of the sensor that responds most to a gas that should not be there, or -1.
        strangeness: (samples,) novelty in the senses that work, together. Above 1 is like nothing in training.
    """

    scores: dict[str, Array]
    gas: Array
    strangeness: Array


class _GasCheck(NamedTuple):
    sensor: Array  # (samples,) as `Health.gas`
    disturbance: Array  # (samples,) in -ln(R/R0)
    faint_new_odour: Array  # (samples,) whether a new smell came with the object, too weak for a warning


@dataclass(eq=False)
class SenseHealth:
    """A detector of sensor faults and of novel objects. Once fitted, call it on samples to get their `Health`.

    Attributes:
        noise_: By sense, the most noise that is usual.
        signal_: By sense, the usual size of the change from the first frame.
        scales_: By sense, the standard deviation of each summary feature.
        known_: By sense, (references, features) scaled summaries of the training touches.
        radii_: By sense, and for `both`, the distance at which novelty is 1.
        backgrounds_: (references, sensors) the gas responses that were there throughout those touches.
        peaks_: (sensors,) the largest gas responses in training.
    """

    def fit(self, samples: Samples, groups: Array) -> Self:
        """Learn what is normal.

        Args:
            samples: Healthy samples.
            groups: (samples,) the same value for all that come from one touch.

        Returns:
            This detector.
        """
        self.noise_: dict[str, float] = {}
        self.signal_: dict[str, float] = {}
        self.scales_: dict[str, Array] = {}
        self.known_: dict[str, Array] = {}
        self.radii_: dict[str, float] = {}
        _, references = np.unique(groups, return_index=True)
        references = references[:: len(references) // MAX_REFERENCES + 1]
        for sense, values in samples.items():
            self.noise_[sense] = float(np.quantile(_estimate_noise(sense, values), NOISE_QUANTILE))
            squared_change = ((values - values[:, :1]) ** 2).reshape(*values.shape[:2], -1)
            largest_change = np.sqrt(squared_change.mean(2).max(1))
            self.signal_[sense] = float(np.median(largest_change)) + 1e-9
            summary = _summarise(sense, values[references])
            self.scales_[sense] = summary.std(0) + 1e-6
            self.known_[sense] = (summary / self.scales_[sense]).astype(np.float32)
        if "smell" in samples:
            responses = compute_gas_responses(samples["smell"])
            self.backgrounds_ = _estimate_background(responses[references])
            self.peaks_ = responses.max((0, 1))

        squared_distances = {sense: cdist(known, known, "sqeuclidean") for sense, known in self.known_.items()}
        squared_distances["both"] = sum(squared_distances.values())
        for name, squares in squared_distances.items():
            # Leave each touch out of its own neighbours, if there are enough others.
            np.fill_diagonal(squares, np.inf if len(references) > NEIGHBOURS else 0)
            self.radii_[name] = float(np.quantile(_average_nearest(squares), FAMILIAR_QUANTILE)) + 1e-9
        return self

    def __call__(self, samples: Samples) -> Health:
        """How healthy each sense looks in each sample.

        Args:
            samples: By sense, as `samples_of` gives them.
        """
        count = count_samples(samples)
        if "smell" in samples:
            gas = self._check_gas(samples["smell"])
        else:
            gas = _GasCheck(np.full(count, -1), np.zeros(count), np.zeros(count, bool))

        integrity = {}
        squared_distances = {}
        novelty = {}
        for sense, values in samples.items():
            disturbance = (_estimate_noise(sense, values) - self.noise_[sense]).clip(0)
            if sense == "smell":
                disturbance = disturbance + gas.disturbance
            alive = find_live_channels(values).reshape(count, -1).mean(1)
            integrity[sense] = alive / (1 + (disturbance / self.signal_[sense]) ** 2)
            summary = _summarise(sense, values) / self.scales_[sense]
            squared_distances[sense] = cdist(summary, self.known_[sense], "sqeuclidean")
            novelty[sense] = _average_nearest(squared_distances[sense]) / self.radii_[sense]
        scores = {sense: integrity[sense] / np.maximum(novelty[sense], 1) for sense in samples}

        working = np.array([values > MIN_INTEGRITY for values in integrity.values()])
        novelty_alone = (working * list(novelty.values())).max(0)
        novelty_together = _average_nearest(np.add.reduce(list(squared_distances.values()))) / self.radii_["both"]
        strangeness = np.where(working.all(0), novelty_together, novelty_alone)
        # A faint new odour lowers smell's integrity, but must still make the object novel.
        strangeness = np.maximum(strangeness, gas.faint_new_odour * novelty.get("smell", 0.0))
        return Health(scores, gas.sensor, strangeness)

    def _check_gas(self, smell: Array) -> _GasCheck:
        """Look for a background unlike any in training, and for a final response above all of training's."""
        responses = compute_gas_responses(smell)
        background = _estimate_background(responses)
        final = np.median(responses[:, -3:], 1)
        background_excess = cdist(background, self.backgrounds_).min(1)
        final_excess = (final - self.peaks_).max(1).astype(float)
        excess = np.maximum(background_excess, final_excess)
        strongest = np.where(background_excess > final_excess, background.argmax(1), final.argmax(1))
        warning = excess > GAS_WARNING
        tolerance = GAS_WARNING / 2
        return _GasCheck(
            sensor=np.where(warning, strongest, -1),
            disturbance=(excess - tolerance).clip(0),
            faint_new_odour=~warning & (final_excess > tolerance) & (background_excess <= tolerance),
        )


def _summarise(sense: str, values: Array) -> Array:
    """(samples, features): a few numbers that say what a touch was like."""
    if sense == "smell":
        responses = compute_gas_responses(values)
        rise = responses[:, responses.shape[1] // 2 :].mean(1) - responses[:, 0]
        return np.arcsinh(rise / 0.05)
    hardest_frames = values.sum((2, 3)).argmax(1)
    pressure = values[np.arange(len(values)), hardest_frames].clip(0)  # (samples, digits, taxels)
    force = pressure.sum(2) + 1e-6
    force_shares = force / force.sum(1, keepdims=True)
    concentration = np.log((pressure**2).sum(2) / force**2 + 0.02)  # highest when one taxel bears a digit's load
    mean = (concentration * force_shares).sum(1)
    std = np.sqrt(((concentration - mean[:, None]) ** 2 * force_shares).sum(1))
    return np.column_stack([np.log1p(force.sum(1)), np.log1p(pressure.max((1, 2))), mean, std])


def _estimate_background(responses: Array) -> Array:
    """The response that was there all along. An object's own grows as the hand comes near, and so counts for none."""
    return (responses.min(1) - np.ptp(responses, axis=1)).clip(0)


def _estimate_noise(sense: str, values: Array) -> Array:
    """(samples,): the RMS of touch's quietest frame, or the median size of smell's second differences."""
    if sense == "touch":
        return np.sqrt((values**2).mean((2, 3)).min(1))
    if values.shape[1] <= 3:
        return np.zeros(len(values))
    return np.median(np.abs(np.diff(values[:, 1:], 2, axis=1)), (1, 2))


def _average_nearest(squared_distances: Array) -> Array:
    """(samples,): the mean distance to the nearest few references."""
    count = min(NEIGHBOURS, squared_distances.shape[1])
    return np.sqrt(np.partition(squared_distances, count - 1, axis=1)[:, :count]).mean(1)
