"""The bio-inspired olfactory-tactile networks of Liu et al. (2022), as their text describes them.

Touch goes through two convolutions, and smell through a plain layer, to features T and O of length 512. Then

    T' = kT T,   O' = kO O,   of lengths kD x 512 and (2 - kD) x 512                                     (Eq. 1)

are joined, or pooled as ifft(fft(sketch(T')) fft(sketch(O'))) (Eq. 3), and three layers with dropout name the class.

Our choices: kT and kO are the senses' trust over the greater of the two, and kD = 2 kT / (kT + kO). A vector is
shortened by cutting it off, and lengthened by repeating it, so that each feature keeps its place under fixed hashes.
Each sketch has a constant term, without which kT and kO would only scale the product. About half of the training
samples get random weights, so that the network knows what they mean.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import check_range, pick
from polysense.core.extras import require_module
from polysense.recognition.star_nose.classifier import TouchSmellClassifier
from polysense.recognition.star_nose.samples import Samples, compute_gas_responses, find_feature_points
from polysense.recognition.training import descend, layer, watcher

VARIANTS = ("smell", "touch", "BOT", "BOT-R", "BOT-F", "BOT-M")
CHANNELS, BATCH, DROPOUT = (16, 32), 128, 0.5


@dataclass(eq=False)
class BOT(TouchSmellClassifier):
    """`smell` and `touch` use one sense. `BOT` joins both, from every frame; `BOT-R` from three frames of touch taken
    at random; and `BOT-F` from the three feature points. `BOT-M` pools those bilinearly."""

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
        return (self.variant,) if self.variant in ("touch", "smell") else ("touch", "smell")

    def _inputs(self, samples: Samples) -> Samples:
        found = {}
        if "touch" in samples:
            touch = samples["touch"]
            if self.variant == "BOT-R":  # seeded by the sample, so that its answer does not depend on its neighbours
                keys = np.sin(1e3 * touch.sum((2, 3), dtype=float) + np.arange(touch.shape[1]))
                touch = np.take_along_axis(touch, np.sort(keys.argsort(1)[:, :3])[..., None, None], 1)
            elif self.variant in ("BOT-F", "BOT-M"):
                touch = np.take_along_axis(touch, find_feature_points(touch)[..., None, None], 1)
            found["touch"] = np.arcsinh(touch / 4).transpose(0, 2, 3, 1)
        if "smell" in samples:
            response = compute_gas_responses(samples["smell"])
            response[:, 1:] -= response[:, :1]  # the paper normalises away each device's own baseline
            found["smell"] = np.arcsinh(response / 0.05).reshape(len(response), -1) / 2
        return found

    def _train(self, samples: Samples, numbers: Array, watch: Callable[[Any, float], None] | None) -> None:
        torch, rng, size = require_module("torch"), np.random.default_rng(self.seed), self.features
        inputs, sizes = self._inputs(samples), []
        if "touch" in inputs:
            digits, cells, frames = inputs["touch"].shape[1:]
            sizes += [(9 * frames, CHANNELS[0]), (9 * CHANNELS[0], CHANNELS[1]), (digits * cells * CHANNELS[1], size)]
        if "smell" in inputs:
            sizes += [(inputs["smell"].shape[1], size)]
        fused = size if self.variant == "BOT-M" else size * len(inputs)
        sizes += [(fused, size), (size, 100), (100, len(self.classes_))]
        # For each sense, the two places of its repeated vector that fall in each bucket, and their signs.
        self.hashes_ = np.array([rng.permutation(2 * size) for _ in inputs])
        self.signs_ = rng.choice(np.array([-1, 1], np.float32), self.hashes_.shape)

        def loss(weights: list[Any]) -> Any:
            chosen = rng.integers(len(numbers), size=BATCH)
            trust = np.where(rng.random((len(inputs), BATCH)) < 0.3, rng.uniform(-0.2, 1, (len(inputs), BATCH)), 1)
            batch = [torch.from_numpy(values[chosen]) for values in inputs.values()]

            def drop(hidden: Any) -> Any:
                return hidden * torch.from_numpy(rng.random(hidden.shape, np.float32) > DROPOUT) / (1 - DROPOUT)

            scores = self._forward(torch, weights, batch, torch.from_numpy(self._gains(trust.clip(0))), drop)
            return torch.nn.functional.cross_entropy(scores, torch.from_numpy(numbers[chosen]))

        start = [part for each in sizes for part in layer(rng, *each)]
        self.weights_ = descend(start, loss, self.steps, 2e-3, 0.05, watch and watcher(self, watch))

    def _gains(self, trust: Array) -> Array:
        """Eq. 1, as (senses, samples, 2 x features): what each place of a repeated vector is multiplied by."""
        k = (trust + 1e-6) / (trust.max(0) + 1e-6)
        lengths = len(k) * k / k.sum(0) * self.features
        return (k[..., None] * (np.arange(2 * self.features) < lengths[..., None].round())).astype(np.float32)

    def _forward(self, xp: Any, weights: list[Any], inputs: list[Any], gains: Any, drop: Callable[[Any], Any]) -> Any:
        """In NumPy or torch, which `xp` is."""
        layers, size, vectors = iter(zip(weights[::2], weights[1::2], strict=True)), self.features, []

        def through(values: Any) -> Any:
            weight, bias = next(layers)
            return values @ weight + bias

        for values, gain in zip(inputs, gains, strict=True):
            for _ in CHANNELS if values.ndim == 4 else ():
                values = through(_neighbourhoods(xp, values)).clip(0)
            vector = through(values.reshape(len(values), -1)).clip(0)
            vectors.append(xp.concatenate([vector, vector], 1) * gain)
        if self.variant == "BOT-M":
            touch, smell = (
                (vector[:, places] * xp.asarray(signs)).reshape(-1, 2, size).sum(1)
                for vector, places, signs in zip(vectors, self.hashes_, self.signs_, strict=True)
            )
            product = xp.fft.irfft(xp.fft.rfft(touch) * xp.fft.rfft(smell), size) / size**0.5
            fused = product + touch + smell
        else:
            fused = xp.concatenate([vector[:, :size] + vector[:, size:] for vector in vectors], 1)
        return through(drop(through(drop(through(fused).clip(0))).clip(0)))

    def _scores(self, samples: Samples, trust: Mapping[str, Array]) -> Array:
        inputs = self._inputs(samples)
        gains = self._gains(np.array([trust[sense] for sense in inputs]))
        return self._forward(np, self.weights_, list(inputs.values()), gains, lambda hidden: hidden)


def _neighbourhoods(xp: Any, maps: Any) -> Any:
    """(samples, rows, columns, channels) to the same with nine times the channels: each place's 3 x 3 block."""
    edge = xp.zeros_like(maps[:, :, :1])
    maps = xp.concatenate(
        [xp.concatenate([edge, maps[:, :, :-1]], 2), maps, xp.concatenate([maps[:, :, 1:], edge], 2)], 3
    )
    edge = xp.zeros_like(maps[:, :1])
    return xp.concatenate([xp.concatenate([edge, maps[:, :-1]], 1), maps, xp.concatenate([maps[:, 1:], edge], 1)], 3)
