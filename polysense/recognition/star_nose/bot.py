"""The bio-inspired olfactory-tactile networks of Liu et al. (2022), as their text describes them.

Touch goes through two convolutions, and smell through a linear layer, to features T and O of length 512. Then

    T' = kT T,   O' = kO O,   of lengths kD x 512 and (2 - kD) x 512                                     (Eq. 1)

are concatenated, or pooled as ifft(fft(sketch(T')) fft(sketch(O'))) (Eq. 3), and three layers with dropout classify.

Our choices: kT and kO are the senses' trust over the greater of the two, and kD = 2 kT / (kT + kO). A vector is
shortened by cutting it off, and lengthened by repeating it, so that each feature keeps its place under fixed hashes.
Each count sketch has a constant term, without which kT and kO would only scale the product. About half of the training
samples get random trust, so that the network knows what it means.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import check_range, pick
from polysense.core.extras import require_module
from polysense.recognition.neural import ArrayOrTensor, Dropout, Layers, NumpyLayers, Watcher, relu, skip_dropout
from polysense.recognition.star_nose.classifier import TouchSmellClassifier
from polysense.recognition.star_nose.samples import Samples, compute_gas_responses, count_samples, find_feature_points

VARIANTS = ("smell", "touch", "BOT", "BOT-R", "BOT-F", "BOT-M")
KEY_FRAMES = 3  # of touch, in the last three variants
KERNEL_AREA = 9  # of a 3 x 3 convolution over (digits, taxels)
LAST_HIDDEN_UNITS = 100

# The rest are assumed.
CONVOLUTION_CHANNELS = (16, 32)
PRESSURE_SCALE = 4  # kPa, above which the input grows logarithmically
RESPONSE_SCALE = 0.05  # in -ln(R/R0), above which the input grows logarithmically
BATCH_SIZE = 128
DROPOUT = 0.5
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.05
DISTRUST_PROBABILITY = 0.3  # that a sense of a training sample gets random trust


@dataclass(eq=False)
class BOT(TouchSmellClassifier):
    """The paper's network, in any of its variants.

    The module of `to_module` returns (samples, classes) logits, and `prepare_inputs` trusts both senses fully. The
    module's `dropout` argument takes a function such as `torch.nn.Dropout(0.5)`.

    Attributes:
        variant: `smell` and `touch` use one sense. `BOT` concatenates both, from every frame; `BOT-R` from three frames
            of touch taken at random; and `BOT-F` from the three feature points. `BOT-M` fuses those by compact
            bilinear pooling.
        features: The length of each sense's feature vector.
        steps: Training batches.
        confidence: The least probability on which `identify` names a class.
        seed: Of the first weights, the hashes and the batches.
        hashes_: (senses, 2 x features). Entries i and i + features are the two places of a sense's repeated vector
            that fall in bucket i of its count sketch.
        signs_: (senses, 2 x features) the signs with which they are added.
    """

    variant: str = "BOT-M"
    features: int = 512
    steps: int = 2000
    confidence: float = 0.6
    seed: int = 0

    def __post_init__(self) -> None:
        self.variant = pick("variant of BOT", self.variant, VARIANTS)
        check_range("the length of a feature", self.features, 2)
        check_range("the number of steps", self.steps, 1)

    @property
    def senses(self) -> tuple[str, ...]:  # type: ignore[override]
        """Those that the variant reads."""
        return (self.variant,) if self.variant in ("touch", "smell") else ("touch", "smell")

    @override
    def _layer_sizes(self) -> Iterator[tuple[str, int, int]]:
        if "touch" in self.senses:
            frames, digits, taxels = self.shapes_["touch"]
            channels = frames if self.variant in ("touch", "BOT") else KEY_FRAMES
            for i, outputs in enumerate(CONVOLUTION_CHANNELS):
                yield f"touch_conv_{i}", KERNEL_AREA * channels, outputs
                channels = outputs
            yield "touch_features", digits * taxels * channels, self.features
        if "smell" in self.senses:
            frames, sensors = self.shapes_["smell"]
            yield "smell_features", frames * sensors, self.features
        fused = self.features if self.variant == "BOT-M" else self.features * len(self.senses)
        yield "hidden_0", fused, self.features
        yield "hidden_1", self.features, LAST_HIDDEN_UNITS
        yield "head", LAST_HIDDEN_UNITS, len(self.classes_)

    @override
    def _forward(
        self,
        layers: Layers,
        xp: ModuleType,
        gains: ArrayOrTensor,
        touch: ArrayOrTensor = None,
        smell: ArrayOrTensor = None,
        dropout: Dropout = skip_dropout,
    ) -> ArrayOrTensor:
        vectors = []
        if "touch" in self.senses:
            maps = touch
            for i in range(len(CONVOLUTION_CHANNELS)):
                maps = relu(layers[f"touch_conv_{i}"](_unfold_neighbourhoods(xp, maps)))
            vectors.append(relu(layers["touch_features"](maps.reshape(len(maps), -1))))
        if "smell" in self.senses:
            vectors.append(relu(layers["smell_features"](smell)))
        hidden = dropout(relu(layers["hidden_0"](self._fuse(xp, vectors, gains))))
        hidden = dropout(relu(layers["hidden_1"](hidden)))
        return layers["head"](hidden)

    def _fuse(self, xp: ModuleType, vectors: list[ArrayOrTensor], gains: ArrayOrTensor) -> ArrayOrTensor:
        """Weigh each sense's (samples, features) by Eq. 1, and then concatenate them or pool them by Eq. 3."""
        size = self.features
        repeated = [xp.concatenate([vector, vector], 1) * gain for vector, gain in zip(vectors, gains, strict=True)]
        if self.variant != "BOT-M":
            return xp.concatenate([vector[:, :size] + vector[:, size:] for vector in repeated], 1)
        sketches = []
        for vector, places, signs in zip(repeated, self.hashes_, self.signs_, strict=True):
            if xp is not np:
                signs = vector.new_tensor(signs)  # on the module's device
            sketches.append((vector[:, places] * signs).reshape(-1, 2, size).sum(1))
        touch, smell = sketches
        outer_product = xp.fft.irfft(xp.fft.rfft(touch) * xp.fft.rfft(smell), size) / size**0.5
        return outer_product + touch + smell

    def _compute_gains(self, trust: Array) -> Array:
        """Eq. 1: from (senses, samples) trust to (senses, samples, 2 x features) factors for the repeated vectors."""
        k = (trust + 1e-6) / (trust.max(0) + 1e-6)
        lengths = len(k) * k / k.sum(0) * self.features
        kept = np.arange(2 * self.features) < lengths[..., None].round()
        return (k[..., None] * kept).astype(np.float32)

    def _preprocess(self, samples: Samples) -> Samples:
        """Touch as (samples, digits, taxels, frames), and smell as (samples, frames x sensors)."""
        inputs = {}
        if "touch" in samples:
            touch = self._select_frames(samples["touch"])
            inputs["touch"] = np.arcsinh(touch / PRESSURE_SCALE).transpose(0, 2, 3, 1)
        if "smell" in samples:
            responses = compute_gas_responses(samples["smell"])
            responses[:, 1:] -= responses[:, :1]  # the paper normalises away each device's own baseline
            inputs["smell"] = np.arcsinh(responses / RESPONSE_SCALE).reshape(len(responses), -1) / 2
        return inputs

    def _select_frames(self, touch: Array) -> Array:
        if self.variant == "BOT-R":
            # Each sample seeds its own choice, so that its answer does not depend on the rest of its batch.
            keys = np.sin(1e3 * touch.sum((2, 3), dtype=float) + np.arange(touch.shape[1]))
            frames = np.sort(keys.argsort(1)[:, :KEY_FRAMES])
        elif self.variant in ("BOT-F", "BOT-M"):
            frames = find_feature_points(touch)
        else:
            return touch
        return np.take_along_axis(touch, frames[..., None, None], 1)

    @override
    def _compute_inputs(self, data: Samples) -> dict[str, Array]:
        samples = self._check_samples(data)
        full_trust = np.ones((len(samples), count_samples(samples)))
        return {"gains": self._compute_gains(full_trust), **self._preprocess(samples)}

    @override
    def _compute_logits(self, samples: Samples, trust: Mapping[str, Array]) -> Array:
        gains = self._compute_gains(np.array([trust[sense] for sense in self.senses]))
        return self._forward(NumpyLayers(self.weights_), np, gains, **self._preprocess(samples))  # type: ignore[arg-type]

    @override
    def _train(self, samples: Samples, class_indices: Array, watch: Watcher | None) -> None:
        torch = require_module("torch")
        rng = np.random.default_rng(self.seed)
        inputs = self._preprocess(samples)
        self.hashes_ = np.array([rng.permutation(2 * self.features) for _ in self.senses])
        self.signs_ = rng.choice(np.array([-1, 1], np.float32), self.hashes_.shape)
        self._initialise(rng)

        def apply_dropout(hidden: Any) -> Any:
            return hidden * torch.from_numpy(rng.random(hidden.shape, np.float32) > DROPOUT) / (1 - DROPOUT)

        def compute_loss(module: Any) -> Any:
            rows = rng.integers(len(class_indices), size=BATCH_SIZE)
            shape = (len(self.senses), BATCH_SIZE)
            distrusted = rng.random(shape) < DISTRUST_PROBABILITY
            trust = np.where(distrusted, rng.uniform(-0.2, 1, shape).clip(0), 1)  # so some are not trusted at all
            batch = {sense: torch.from_numpy(values[rows]) for sense, values in inputs.items()}
            logits = module(torch.from_numpy(self._compute_gains(trust)), **batch, dropout=apply_dropout)
            return torch.nn.functional.cross_entropy(logits, torch.from_numpy(class_indices[rows]))

        self._optimise(compute_loss, self.steps, LEARNING_RATE, WEIGHT_DECAY, watch)


def _unfold_neighbourhoods(xp: ModuleType, maps: ArrayOrTensor) -> ArrayOrTensor:
    """Gather each position's zero-padded 3 x 3 block (im2col), so that a linear layer on it is a convolution.

    The maps are (samples, rows, columns, channels), and the result has nine times the channels.
    """
    padding = xp.zeros_like(maps[:, :, :1])
    left = xp.concatenate([padding, maps[:, :, :-1]], 2)
    right = xp.concatenate([maps[:, :, 1:], padding], 2)
    rows = xp.concatenate([left, maps, right], 3)
    padding = xp.zeros_like(rows[:, :1])
    above = xp.concatenate([padding, rows[:, :-1]], 1)
    below = xp.concatenate([rows[:, 1:], padding], 1)
    return xp.concatenate([above, rows, below], 3)
