"""A capsule network (Sabour, Frosst and Hinton, 2017), as the capsule paper uses it.

A convolution feeds primary capsules u. Each predicts every class's capsule, as W u (Eq. 10). A class's capsule is the
squashed sum of the predictions, weighted by a softmax (Eq. 11) of how well each has agreed with it so far. Its length
is the class's chance. The paper names no loss, so it is Sabour's margin loss, without the decoder.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.recognition.capsule.classifier import PictureClassifier, kernels

KERNEL, PRIMARY, FINAL = 9, 8, 16  # a convolution's side, and the lengths of the two kinds of capsule


def squash(vectors: Any) -> Any:
    """The same directions, along the last axis, with lengths s² / (1 + s²)."""
    squares = (vectors * vectors).sum(-1)[..., None]
    return vectors * (squares + 1e-12) ** 0.5 / (1 + squares)


def route(predictions: Any, rounds: int) -> Any:
    """(samples, classes, length) from a tensor of predictions, (samples, classes, capsules, length)."""
    fixed = predictions.detach()  # as usual, only the last round is learnt through
    agreement = fixed.new_zeros(fixed.shape[:3])
    for _ in range(rounds - 1):
        agreed = squash(agreement.softmax(1)[:, :, None] @ fixed)
        agreement = agreement + (agreed @ fixed.transpose(2, 3))[:, :, 0]
    return squash(agreement.softmax(1)[:, :, None] @ predictions)[:, :, 0]


@dataclass(eq=False)
class CapsuleNetwork(PictureClassifier):
    channels: int = 24
    kinds: int = 6  # of primary capsule at each place
    rounds: int = 3

    @classmethod
    def of_the_paper(cls, **settings: Any) -> Self:
        """For 180 x 180 pictures it has 82 x 82 x 32 primary capsules, 28 million weights a class, and needs a GPU."""
        return cls(**{"channels": 256, "kinds": 32, "batch": 8, "rate": 2e-4, **settings})

    def shapes(self, side: int, classes: int) -> list[tuple[int, ...]]:
        """Of its weights: each convolution's kernels and biases, then the capsules' matrices."""
        if side < 2 * KERNEL - 1:
            raise InputError(f"a capsule network needs pictures at least {2 * KERNEL - 1} pixels a side, not {side}")
        places, wide = ((side - 2 * KERNEL + 1) // 2 + 1) ** 2, self.kinds * PRIMARY
        first, second = (self.channels, 1, KERNEL, KERNEL), (wide, self.channels, KERNEL, KERNEL)
        return [first, first[:1], second, second[:1], (places * self.kinds, PRIMARY, classes * FINAL)]

    def _start(self, side: int, classes: int, rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
        first, _, second, _, matrices = self.shapes(side, classes)
        body = [part for shape in (first, second) for part in (kernels(rng, *shape[:3]), np.zeros(shape[0], "f4"))]
        return body, [rng.standard_normal(matrices, np.float32) * np.float32(0.3 * classes / matrices[0] ** 0.5)]

    def _scores(self, torch: Any, weights: list[Any], pictures: Any) -> Any:
        convolve, count = torch.nn.functional.conv2d, len(pictures)
        maps = convolve(convolve(pictures, *weights[:2]).relu(), *weights[2:4], stride=2)
        primary = squash(maps.permute(2, 3, 1, 0).reshape(-1, PRIMARY, count).transpose(1, 2))
        predictions = (primary @ weights[4]).reshape(len(primary), count, -1, FINAL).permute(1, 2, 0, 3).contiguous()
        return route(predictions, self.rounds).norm(dim=2)

    def _loss(self, torch: Any, scores: Any, truth: Any) -> Any:
        right = torch.nn.functional.one_hot(truth, scores.shape[1]).bool()
        return torch.where(right, (0.9 - scores).relu() ** 2, 0.5 * (scores - 0.1).relu() ** 2).sum(1).mean()

    def _chances(self, scores: Any) -> Any:
        return (scores + 1e-9) / (scores + 1e-9).sum(1, keepdim=True)
