"""What the picture networks share: scaling, augmentation, training and transfer. They need the `learn` extra."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_positive, check_range
from polysense.core.extras import require_module
from polysense.recognition.training import class_numbers, descend

SHIFT = 0.05  # share of the side by which training pictures are moved
ROTATED_FRACTION = 0.8  # share of them that are turned; turning blurs a little, so the rest keep it used to sharp ones


def checked(pictures: Array) -> Array:
    pictures = np.asarray(pictures, np.float32)
    if pictures.ndim != 3 or pictures.shape[1] != pictures.shape[2] or not pictures.size:
        raise InputError(f"pictures must have shape (count, side, side), not {pictures.shape}")
    if not np.isfinite(pictures).all():
        raise InputError("the pictures hold NaN or infinity")
    return pictures


def estimate_peak_level(pictures: Array) -> float:
    return float(np.quantile(pictures.max((1, 2)), 0.9)) + 1e-9


def normalise_images(pictures: Array, scale: float) -> Array:
    """From about 0 to 1, with faint prints lifted but not the noise beneath them."""
    return np.sqrt(pictures.clip(0) / scale + 0.01) - 0.1


def augment_images(pictures: Array, rng: np.random.Generator, turned: float, shift: float = SHIFT) -> Array:
    """Each one moved by a few whole pixels, and the share `turned` of them turned by any angle."""
    (count, side, _), found = pictures.shape, np.empty_like(pictures)
    angles: Array = rng.uniform(0, 360, (count,)) * (rng.random((count,)) < turned)
    moves = (rng.uniform(-1, 1, (count, 2)) * shift * side).round()
    for picture, angle, move, out in zip(pictures, angles, moves, found, strict=True):
        matrix = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, angle, 1)
        matrix[:, 2] += move
        cv2.warpAffine(picture, matrix, (side, side), out)
    return found


def kernels(rng: np.random.Generator, outputs: int, inputs: int, side: int) -> Array:
    return rng.normal(0, np.sqrt(2 / inputs) / side, (outputs, inputs, side, side)).astype(np.float32)


@dataclass(eq=False)
class PictureClassifier(ABC):
    """`turn` trains it on pictures turned every way. It uses a GPU if torch finds one."""

    steps: int = 1300
    rate: float = 3e-3
    batch: int = 64
    turn: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("the number of steps", self.steps, 1)
        check_range("the size of a batch", self.batch, 1)
        check_positive("the learning rate", self.rate)

    @abstractmethod
    def _start(self, side: int, classes: int, rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
        """The first weights of its body, and of the head that depends on the classes."""

    @abstractmethod
    def _scores(self, torch: Any, weights: list[Any], pictures: Any) -> Any: ...

    def _loss(self, torch: Any, scores: Any, truth: Any) -> Any:
        return torch.nn.functional.cross_entropy(scores, truth, label_smoothing=0.05)

    def _chances(self, scores: Any) -> Any:
        return scores.softmax(1)

    def fit(self, pictures: Array, labels: Sequence[Any] | Array, start: Self | None = None) -> Self:
        """Pictures are (count, side, side), in any unit. `start` is a trained one like it, to begin from."""
        torch, rng, pictures = require_module("torch"), np.random.default_rng(self.seed), checked(pictures)
        self.classes_, self.side_, self.scale_ = np.unique(labels), pictures.shape[1], estimate_peak_level(pictures)
        numbers = class_numbers(self.classes_, labels, len(pictures))
        body, head = self._start(self.side_, len(self.classes_), rng)
        if start is not None:
            if [each.shape for each in getattr(start, "weights_", [])[: len(body)]] != [each.shape for each in body]:
                raise InputError(f"start must be a trained {type(self).__name__} of the same size")
            body = start.weights_[: len(body)]
        device = _device(torch)

        def loss(weights: list[Any]) -> Any:
            chosen = rng.integers(len(numbers), size=self.batch)
            batch = torch.from_numpy(
                normalise_images(augment_images(pictures[chosen], rng, ROTATED_FRACTION * self.turn), self.scale_)[
                    :, None
                ]
            ).to(device)
            return self._loss(torch, self._scores(torch, weights, batch), torch.from_numpy(numbers[chosen]).to(device))

        self.weights_: list[Array] = descend(body + head, loss, self.steps, self.rate, 0.02, device=device)
        return self

    def predict_proba(self, pictures: Array) -> Array:
        if not hasattr(self, "weights_"):
            raise PolysenseError(f"call fit() before using this {type(self).__name__}")
        torch, levels = require_module("torch"), normalise_images(checked(pictures), self.scale_)[:, None]
        if levels.shape[2] != self.side_:
            raise InputError(f"it was trained on pictures {self.side_} pixels a side, not {levels.shape[2]}")
        weights = [torch.tensor(each, device=_device(torch)) for each in self.weights_]
        batches = torch.from_numpy(levels).split(self.batch)
        scores = [self._scores(torch, weights, batch.to(_device(torch))) for batch in batches]
        return self._chances(torch.cat(scores)).cpu().numpy()

    def predict(self, pictures: Array) -> Array:
        best = self.predict_proba(pictures).argmax(1)
        return self.classes_[best]


def _device(torch: Any) -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
