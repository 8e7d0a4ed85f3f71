"""A small residual network (He et al., 2016), with group normalisation, which needs no batch statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from typing_extensions import override

from polysense.recognition.capsule.classifier import ImageClassifier, initialise_convolution
from polysense.recognition.neural import Weights, initialise_linear

if TYPE_CHECKING:
    from torch import nn

RESIDUAL_GAIN = 0.2  # of a block's last normalisation at first, so that the block starts near the identity; assumed


@dataclass(eq=False)
class ResNet(ImageClassifier):
    """A residual network on square images. It also takes every setting of `ImageClassifier`.

    The module of `to_module` returns (images, classes) logits.

    Attributes:
        channels: Of the first stage.
        stages: Each halves the image and doubles the channels, and then has one residual block.
    """

    channels: int = 16
    stages: int = 3

    def _stage_sizes(self) -> Iterator[tuple[int, int, int]]:
        """Each stage's input channels, output channels, and the size of its first kernel."""
        inputs = 1
        for stage in range(self.stages):
            channels = self.channels * 2**stage
            yield inputs, channels, 5 if inputs == 1 else 3
            inputs = channels

    @property
    def _features(self) -> int:
        return self.channels * 2 ** (self.stages - 1) if self.stages else 1

    @override
    def _weight_shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        for stage, (inputs, channels, kernel_size) in enumerate(self._stage_sizes()):
            kernels = [(inputs, kernel_size, kernel_size), (channels, 3, 3), (channels, 3, 3)]
            for layer, kernel in enumerate(kernels):
                yield f"stages.{stage}.conv_{layer}.weight", (channels, *kernel)
                yield f"stages.{stage}.norm_{layer}.weight", (channels,)
                yield f"stages.{stage}.norm_{layer}.bias", (channels,)
        yield "head.weight", (len(self.classes_), self._features)
        yield "head.bias", (len(self.classes_),)

    @override
    def _draw_weights(self, rng: np.random.Generator) -> Weights:
        weights = {}
        for name, shape in self._weight_shapes():
            if ".conv_" in name:
                weights[name] = initialise_convolution(rng, shape)
            elif name.endswith(".bias"):
                weights[name] = np.zeros(shape, np.float32)
            elif ".norm_" in name:
                weights[name] = np.full(shape, RESIDUAL_GAIN if ".norm_2" in name else 1.0, np.float32)
        return weights | initialise_linear(rng, "head", self._features, len(self.classes_))

    @override
    def _build_module(self) -> "nn.Module":
        from polysense.recognition.capsule.networks import ResNetModule  # which imports torch

        return ResNetModule(list(self._stage_sizes()), self._features, len(self.classes_))
