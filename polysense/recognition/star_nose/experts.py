"""Our own model of touch and smell: a product of two experts.

    score(class) = the sum over senses of sqrt(trust) x log p(class | sense)

How an object feels and how it smells vary independently within a class, so each expert learns alone, and cannot
memorise a touch by its smell. Touch's expert reads every fingertip with the same weights. Both are trained with dead
sensors and noise, and touch's with fingers that met something else, so each learns when to say little.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from polysense.core.arrays import Array
from polysense.core.errors import check_range, pick_all
from polysense.core.extras import require_module
from polysense.recognition.star_nose.classifier import TouchSmellClassifier
from polysense.recognition.star_nose.samples import Samples, alive, compute_gas_responses, select_samples
from polysense.recognition.training import descend, layer, watcher

BATCH = 96
SUREST = -6.0  # log probability: no expert can rule a class out more firmly


@dataclass(eq=False)
class Experts(TouchSmellClassifier):
    units: int = 64
    steps: int = 5000
    faults: float = 0.15  # share of training samples that get each kind of fault
    confidence: float = 0.6
    seed: int = 0
    senses: tuple[str, ...] = ("touch", "smell")

    def __post_init__(self) -> None:
        self.senses = pick_all("sense", self.senses, ("touch", "smell"))
        check_range("the number of steps", self.steps, 1)
        check_range("the share of faults", self.faults, 0, 1)

    def _train(self, samples: Samples, numbers: Array, watch: Callable[[Any, float], None] | None) -> None:
        torch, rng, units, sizes = require_module("torch"), np.random.default_rng(self.seed), self.units, []
        for sense, inputs in _inputs(select_samples(samples, slice(1))).items():
            if sense == "touch":
                (*_, digits, each), whole = inputs[0].shape, inputs[1].shape[-1]
                sizes += [(each, units), (units, units), (2 * units + whole, units), (units * (digits + 1), 2 * units)]
            else:
                sizes += [(inputs[0].shape[1], 2 * units), (2 * units, 2 * units)]
            sizes += [(2 * units, len(self.classes_))]
        members = [np.flatnonzero(numbers == number) for number in range(len(self.classes_))]
        batches = iter(np.hstack([rng.choice(each, (self.steps, BATCH // len(members) + 1)) for each in members]))
        spreads = {sense: float(values.std()) for sense, values in samples.items()}

        def loss(weights: list[Any]) -> Any:
            chosen = next(batches)
            batch = {s: self._spoilt(values, spreads[s], rng) for s, values in select_samples(samples, chosen).items()}
            inputs = {sense: [*map(torch.from_numpy, parts)] for sense, parts in _inputs(batch).items()}
            truth, said = torch.from_numpy(numbers[chosen]), _evidence(torch, weights, inputs)
            return sum(torch.nn.functional.cross_entropy(each, truth, label_smoothing=0.003) for each in said)

        start = [part for size in sizes for part in layer(rng, *size)]
        self.weights_ = descend(start, loss, self.steps, 4e-3, 0.1, watch and watcher(self, watch))

    def _spoilt(self, values: Array, spread: float, rng: np.random.Generator) -> Array:
        """A batch with faults, and with each channel's gain a little changed."""
        count, channels = len(values), (1, *values.shape[2:])
        if values.ndim == 4:
            values *= rng.lognormal(0, 0.06, (count, *channels)).astype(np.float32)
            for i in np.flatnonzero(rng.random(count) < self.faults * (values.shape[2] > 1)):
                swapped = rng.permutation(values.shape[2])[: rng.integers(1, values.shape[2])]
                values[i][:, swapped] = values[rng.integers(count)][:, swapped]
        else:
            values **= rng.lognormal(0, 0.04, (count, *channels)).astype(np.float32)
            values *= rng.lognormal(0, 0.007, (count, *channels)).astype(np.float32)
        for i in np.flatnonzero(rng.random(count) < self.faults):
            values[i] += rng.standard_normal(values.shape[1:], np.float32) * spread * rng.uniform(0, 0.6) ** 2
        for i in np.flatnonzero(rng.random(count) < self.faults):
            values[i] *= rng.random(channels) > rng.uniform(0, 0.7)
        return values

    def _scores(self, samples: Samples, trust: Mapping[str, Array]) -> Array:
        inputs = _inputs(samples)
        said = _evidence(np, self.weights_, inputs)
        shares = np.array([trust[sense] for sense in inputs]) + 1e-6
        shares = np.sqrt(shares / shares.max(0))[..., None]  # it has learnt to allow for mild faults itself
        return (shares * log_softmax(said, 2).clip(SUREST)).sum(0)


def _inputs(samples: Samples) -> dict[str, list[Array]]:
    found = {}
    if "touch" in samples:
        cells = samples["touch"].clip(0)
        force = cells.sum(3, keepdims=True)
        shares, loudness = cells / (force + 4), np.log1p(force / 4) - 2
        each = [np.log1p(cells / 2), 3 * shares, loudness, 4 * (shares**2).sum(3, keepdims=True)]
        course = (force / (force.max(1, keepdims=True) + 8))[..., 0].transpose(0, 2, 1)
        found["touch"] = [np.concatenate(each, 3), np.concatenate([4 * course - 2, ~alive(samples["touch"])], 2)]
    if "smell" in samples:
        response = compute_gas_responses(samples["smell"])
        rise = response[:, 1:] - response[:, :1]
        late = rise[:, rise.shape[1] // 2 :].mean(1)
        size = np.linalg.norm(late, axis=1, keepdims=True) + 0.01
        parts = [np.arcsinh(each / 0.03).reshape(len(late), -1) / 2 for each in (response[:, :1], rise, late * 3)]
        found["smell"] = [np.concatenate([*parts, 4 * late / size, np.log(size) + 2, ~alive(samples["smell"])], 1)]
    return found


def _evidence(xp: Any, weights: list[Any], inputs: Mapping[str, list[Any]]) -> list[Any]:
    """Each expert's scores, in NumPy or torch."""
    layers, said = iter(zip(weights[::2], weights[1::2], strict=True)), []

    def through(values: Any) -> Any:
        weight, bias = next(layers)
        return values @ weight + bias

    for sense, parts in inputs.items():
        hidden = through(through(parts[0]).clip(0)).clip(0)
        if sense == "touch":
            digits = through(xp.concatenate([hidden.mean(1), xp.amax(hidden, 1), parts[1]], 2)).clip(0)
            hidden = through(xp.concatenate([digits.reshape(len(digits), -1), xp.amax(digits, 1)], 1)).clip(0)
        said.append(through(hidden))
    return said
