"""A capsule network (Sabour, Frosst and Hinton, 2017), as the capsule paper uses it.

A convolution feeds primary capsules u. Each predicts every class's capsule, as W u (Eq. 10). A class's capsule is the
squashed sum of the predictions, weighted by a softmax (Eq. 11) of how well each has agreed with it so far. Its length
is the class's probability. The paper names no loss, so it is Sabour's margin loss, without the decoder.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from typing_extensions import override

from polysense.core.errors import InputError
from polysense.core.extras import require_module
from polysense.recognition.capsule.classifier import ImageClassifier, initialise_convolution
from polysense.recognition.neural import Weights

if TYPE_CHECKING:
    from torch import Tensor, nn

# All from Sabour et al.
KERNEL_SIZE = 9  # pixels
PRIMARY_DIMENSIONS = 8
CLASS_DIMENSIONS = 16
PRESENT_MARGIN = 0.9  # the length that the right class's capsule should exceed
ABSENT_MARGIN = 0.1  # the length that the others should stay under
ABSENT_WEIGHT = 0.5


@dataclass(eq=False)
class CapsuleNetwork(ImageClassifier):
    """A capsule network on square images. It also takes every setting of `ImageClassifier`.

    The module of `to_module` returns (images, classes) lengths of the class capsules.

    Attributes:
        channels: Of the first convolution.
        kinds: Types of primary capsule at each position.
        rounds: Iterations of dynamic routing.
    """

    channels: int = 24
    kinds: int = 6
    rounds: int = 3

    @classmethod
    def of_the_paper(cls, **settings: Any) -> Self:
        """Make one of the paper's size, which needs a GPU.

        For 180 x 180 images it has 82 x 82 x 32 primary capsules, and 28 million weights a class.

        Args:
            **settings: Any that should differ from the paper's.
        """
        return cls(**{"channels": 256, "kinds": 32, "batch": 8, "rate": 2e-4, **settings})

    @override
    def _weight_shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        receptive_field = 2 * KERNEL_SIZE - 1
        if self.side_ < receptive_field:
            raise InputError(
                f"a capsule network needs images at least {receptive_field} pixels a side, not {self.side_}"
            )
        positions = ((self.side_ - receptive_field) // 2 + 1) ** 2
        primary_channels = self.kinds * PRIMARY_DIMENSIONS
        yield "conv.weight", (self.channels, 1, KERNEL_SIZE, KERNEL_SIZE)
        yield "conv.bias", (self.channels,)
        yield "primary.weight", (primary_channels, self.channels, KERNEL_SIZE, KERNEL_SIZE)
        yield "primary.bias", (primary_channels,)
        yield "head.weight", (positions * self.kinds, PRIMARY_DIMENSIONS, len(self.classes_) * CLASS_DIMENSIONS)

    @override
    def _draw_weights(self, rng: np.random.Generator) -> Weights:
        shapes = dict(self._weight_shapes())
        weights = {}
        for layer in ("conv", "primary"):
            weights[f"{layer}.weight"] = initialise_convolution(rng, shapes[f"{layer}.weight"])
            weights[f"{layer}.bias"] = np.zeros(shapes[f"{layer}.bias"], np.float32)
        # Routing begins by dividing each prediction among the classes, and adds up those of all the primary capsules.
        std = np.float32(0.3 * len(self.classes_) / shapes["head.weight"][0] ** 0.5)
        weights["head.weight"] = rng.standard_normal(shapes["head.weight"], np.float32) * std
        return weights

    @override
    def _build_module(self) -> "nn.Module":
        from polysense.recognition.capsule.networks import CapsuleModule, ClassCapsules  # which imports torch

        head = ClassCapsules(dict(self._weight_shapes())["head.weight"], CLASS_DIMENSIONS, self.rounds)
        return CapsuleModule(self.channels, self.kinds * PRIMARY_DIMENSIONS, KERNEL_SIZE, head)

    @override
    def _compute_loss(self, scores: "Tensor", targets: "Tensor") -> "Tensor":
        torch = require_module("torch")
        present = torch.nn.functional.one_hot(targets, scores.shape[1]).bool()
        too_short = (PRESENT_MARGIN - scores).relu() ** 2
        too_long = ABSENT_WEIGHT * (scores - ABSENT_MARGIN).relu() ** 2
        return torch.where(present, too_short, too_long).sum(1).mean()

    @override
    def _compute_probabilities(self, scores: "Tensor") -> "Tensor":
        lengths = scores + 1e-9
        return lengths / lengths.sum(1, keepdim=True)
