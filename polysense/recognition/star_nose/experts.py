"""Our own model of touch and smell: a product of two experts.

    score(class) = the sum over senses of sqrt(trust) x log p(class | sense)

How an object feels and how it smells vary independently within a class, so each expert learns alone, and cannot
memorise a touch by its smell. Touch's expert reads every fingertip with the same weights. Both are trained with dead
sensors and noise, and touch's with fingers that met something else, so each learns when to be uncertain.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import log_softmax
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import check_range, pick_all
from polysense.core.extras import require_module
from polysense.recognition.neural import ArrayOrTensor, Layers, NumpyLayers, Watcher, relu
from polysense.recognition.star_nose.classifier import TouchSmellClassifier
from polysense.recognition.star_nose.samples import Samples, compute_gas_responses, find_live_channels, select_samples

# All are assumed.
MIN_LOG_PROBABILITY = -6.0  # no expert can rule a class out more firmly
BATCH_SIZE = 96
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.1
LABEL_SMOOTHING = 0.003
TAXEL_GAIN_STD = 0.06  # of the logarithm of each taxel's gain in training
GAS_SENSITIVITY_STD = 0.04  # of the logarithm of each gas sensor's exponent in training
GAS_BASELINE_STD = 0.007  # of the logarithm of each gas sensor's R0 in training
MAX_NOISE_ROOT = 0.6  # the square root of the most noise in training, as a fraction of the sense's standard deviation
MAX_DEAD_FRACTION = 0.7  # of a sense's channels in training


@dataclass(eq=False)
class Experts(TouchSmellClassifier):
    """A small network for each sense, trained apart, whose log probabilities are added.

    The module of `to_module` returns (samples, classes, experts) logits, with touch's expert before smell's.

    Attributes:
        units: The width of touch's shared layers. The other hidden layers have twice as many.
        steps: Training batches.
        faults: The fraction of training samples that get each kind of fault.
        confidence: The least probability on which `identify` names a class.
        seed: Of the first weights and of the batches.
        senses: `touch`, `smell` or both.
    """

    units: int = 64
    steps: int = 5000
    faults: float = 0.15
    confidence: float = 0.6
    seed: int = 0
    senses: tuple[str, ...] = ("touch", "smell")

    def __post_init__(self) -> None:
        self.senses = pick_all("sense", self.senses, ("touch", "smell"))
        check_range("the number of steps", self.steps, 1)
        check_range("the fraction of faults", self.faults, 0, 1)

    @override
    def _layer_sizes(self) -> Iterator[tuple[str, int, int]]:
        units = self.units
        if "touch" in self.senses:
            frames, digits, taxels = self.shapes_["touch"]
            yield "touch_frame_0", 2 * taxels + 2, units
            yield "touch_frame_1", units, units
            yield "touch_digit", 2 * units + frames + taxels, units
            yield "touch_hand", units * (digits + 1), 2 * units
            yield "touch_head", 2 * units, len(self.classes_)
        if "smell" in self.senses:
            frames, sensors = self.shapes_["smell"]
            yield "smell_0", (frames + 3) * sensors + 1, 2 * units
            yield "smell_1", 2 * units, 2 * units
            yield "smell_head", 2 * units, len(self.classes_)

    @override
    def _forward(
        self,
        layers: Layers,
        xp: ModuleType,
        frame_features: ArrayOrTensor = None,
        digit_features: ArrayOrTensor = None,
        smell_features: ArrayOrTensor = None,
    ) -> ArrayOrTensor:
        logits = []
        if "touch" in self.senses:
            frames = relu(layers["touch_frame_0"](frame_features))
            frames = relu(layers["touch_frame_1"](frames))
            pooled_over_time = xp.concatenate([frames.mean(1), xp.amax(frames, 1), digit_features], 2)
            digits = relu(layers["touch_digit"](pooled_over_time))
            whole_hand = xp.concatenate([digits.reshape(len(digits), -1), xp.amax(digits, 1)], 1)
            logits.append(layers["touch_head"](relu(layers["touch_hand"](whole_hand))))
        if "smell" in self.senses:
            hidden = relu(layers["smell_0"](smell_features))
            logits.append(layers["smell_head"](relu(layers["smell_1"](hidden))))
        return xp.stack(logits, 2)

    @override
    def _compute_inputs(self, data: Samples) -> dict[str, Array]:
        return _extract_features(self._check_samples(data))

    @override
    def _compute_logits(self, samples: Samples, trust: Mapping[str, Array]) -> Array:
        logits = self._forward(NumpyLayers(self.weights_), np, **_extract_features(samples))
        weights = np.stack([trust[sense] for sense in ("touch", "smell") if sense in self.senses], 1) + 1e-6
        # The square root softens distrust, since each expert has learnt to allow for mild faults itself.
        weights = np.sqrt(weights / weights.max(1, keepdims=True))
        return (weights[:, None] * log_softmax(logits, 1).clip(MIN_LOG_PROBABILITY)).sum(2)

    @override
    def _train(self, samples: Samples, class_indices: Array, watch: Watcher | None) -> None:
        torch = require_module("torch")
        cross_entropy = torch.nn.functional.cross_entropy
        rng = np.random.default_rng(self.seed)
        members = [np.flatnonzero(class_indices == index) for index in range(len(self.classes_))]
        per_class = BATCH_SIZE // len(members) + 1
        batches = iter(np.hstack([rng.choice(rows, (self.steps, per_class)) for rows in members]))
        stds = {sense: float(values.std()) for sense, values in samples.items()}
        self._initialise(rng)

        def compute_loss(module: Any) -> Any:
            rows = next(batches)
            batch = select_samples(samples, rows)
            for sense, values in batch.items():
                self._augment(sense, values, stds[sense], rng)
            logits = module(**{name: torch.from_numpy(values) for name, values in _extract_features(batch).items()})
            targets = torch.from_numpy(class_indices[rows])
            return sum(cross_entropy(expert, targets, label_smoothing=LABEL_SMOOTHING) for expert in logits.unbind(2))

        self._optimise(compute_loss, self.steps, LEARNING_RATE, WEIGHT_DECAY, watch)

    def _augment(self, sense: str, values: Array, std: float, rng: np.random.Generator) -> None:
        """Change each channel's gain a little, and add faults, in place. `std` is that of all the sense's samples."""
        count = len(values)
        channels = (1, *values.shape[2:])  # the same in every frame

        def draw_gains(log_std: float) -> Array:
            return rng.lognormal(0, log_std, (count, *channels)).astype(np.float32)

        def draw_faulty_samples(probability: float) -> Array:
            return np.flatnonzero(rng.random(count) < probability)

        if sense == "touch":
            values *= draw_gains(TAXEL_GAIN_STD)
            digits = values.shape[2]
            for i in draw_faulty_samples(self.faults if digits > 1 else 0):  # some digits touch another object
                swapped = rng.permutation(digits)[: rng.integers(1, digits)]
                values[i][:, swapped] = values[rng.integers(count)][:, swapped]
        else:
            values **= draw_gains(GAS_SENSITIVITY_STD)
            values *= draw_gains(GAS_BASELINE_STD)
        for i in draw_faulty_samples(self.faults):
            values[i] += rng.standard_normal(values.shape[1:], np.float32) * std * rng.uniform(0, MAX_NOISE_ROOT) ** 2
        for i in draw_faulty_samples(self.faults):
            values[i] *= rng.random(channels) > rng.uniform(0, MAX_DEAD_FRACTION)


def _extract_features(samples: Samples) -> dict[str, Array]:
    """The arguments of the forward pass. The numbers in these functions bring each feature to about unit size."""
    features = {}
    if "touch" in samples:
        features["frame_features"], features["digit_features"] = _extract_touch_features(samples["touch"])
    if "smell" in samples:
        features["smell_features"] = _extract_smell_features(samples["smell"])
    return features


def _extract_touch_features(touch: Array) -> tuple[Array, Array]:
    """Of frames, (samples, frames, digits, 2 x taxels + 2); and of digits, (samples, digits, frames + taxels)."""
    pressure = touch.clip(0)
    force = pressure.sum(3, keepdims=True)
    distribution = pressure / (force + 4)
    log_force = np.log1p(force / 4) - 2
    concentration = 4 * (distribution**2).sum(3, keepdims=True)
    frame_features = np.concatenate([np.log1p(pressure / 2), 3 * distribution, log_force, concentration], 3)

    force_profile = (force / (force.max(1, keepdims=True) + 8))[..., 0].transpose(0, 2, 1)
    dead = ~find_live_channels(touch)
    return frame_features, np.concatenate([4 * force_profile - 2, dead], 2)


def _extract_smell_features(smell: Array) -> Array:
    """(samples, (frames + 3) x sensors + 1)."""
    responses = compute_gas_responses(smell)
    baseline = responses[:, :1]
    rise = responses[:, 1:] - baseline
    late_rise = rise[:, rise.shape[1] // 2 :].mean(1)
    intensity = np.linalg.norm(late_rise, axis=1, keepdims=True) + 0.01
    compressed = [np.arcsinh(part / 0.03).reshape(len(smell), -1) / 2 for part in (baseline, rise, late_rise * 3)]
    pattern = 4 * late_rise / intensity
    dead = ~find_live_channels(smell)
    return np.concatenate([*compressed, pattern, np.log(intensity) + 2, dead], 1)
