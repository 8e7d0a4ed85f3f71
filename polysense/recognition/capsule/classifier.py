"""What the image networks share: normalisation, augmentation, training and transfer. They need the `learn` extra."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive, check_range
from polysense.core.extras import require_module
from polysense.core.images import remap
from polysense.recognition.labels import Labels, encode_labels
from polysense.recognition.neural import NeuralClassifier, Weights

if TYPE_CHECKING:
    from torch import Tensor, nn

MAX_SHIFT = 0.05  # of the image's side, by which training images are translated; assumed
# Of the training images; assumed. Rotating blurs a little, so the rest keep the network used to sharp ones.
ROTATED_FRACTION = 0.8
WEIGHT_DECAY = 0.02  # assumed
LABEL_SMOOTHING = 0.05  # assumed

# Kept outside the classifiers, whose attributes are saved and pickled.
_INFERENCE_MODULES: "WeakKeyDictionary[ImageClassifier, tuple[Any, nn.Module]]" = WeakKeyDictionary()


def estimate_peak_level(images: Array) -> float:
    """Find a typical peak: the 90th percentile of the images' maxima.

    Args:
        images: (count, side, side), in any unit.

    Returns:
        A positive level in that unit.
    """
    return float(np.quantile(images.max((1, 2)), 0.9)) + 1e-9


def normalise_images(images: Array, peak_level: float) -> Array:
    """Compress levels by a square root, which lifts faint contacts but not the noise beneath them.

    Args:
        images: Any shape, in any unit.
        peak_level: The level that becomes about 1.

    Returns:
        The images, from 0 to about 1.
    """
    return np.sqrt(images.clip(0) / peak_level + 0.01) - 0.1


def augment_images(images: Array, rng: np.random.Generator, rotated: float, shift: float = MAX_SHIFT) -> Array:
    """Translate each image by a few whole pixels, and rotate some by any angle.

    Args:
        images: (count, side, side).
        rng: The source of randomness.
        rotated: The probability that an image is rotated.
        shift: The largest translation along each axis, as a fraction of the side.

    Returns:
        New images of the same shape.
    """
    count, side, _ = images.shape
    degrees: Array = rng.uniform(0, 360, (count,)) * (rng.random((count,)) < rotated)
    translations = (rng.uniform(-1, 1, (count, 2)) * shift * side).round()
    centre = (side - 1) / 2
    rows, columns = np.indices((side, side))
    pixels = (columns - centre + 1j * (rows - centre)).astype(np.complex64)  # x + iy, about the centre
    augmented = np.empty_like(images)
    for i, (angle, (right, down)) in enumerate(zip(np.radians(degrees), translations, strict=True)):
        sources = (pixels - complex(right, down)) * complex(np.cos(angle), np.sin(angle)) + complex(centre, centre)
        augmented[i] = remap(images[i], sources.view(np.float32).reshape(side, side, 2))
    return augmented


def initialise_convolution(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Draw a convolution's first weights from He's normal distribution.

    Args:
        rng: The source of randomness.
        shape: (output channels, input channels, side, side).

    Returns:
        float32 weights of that shape.
    """
    _, inputs, side, _ = shape
    return rng.normal(0, np.sqrt(2 / inputs) / side, shape).astype(np.float32)


@dataclass(eq=False)
class ImageClassifier(NeuralClassifier):
    """A network on square, single-channel images. It uses a GPU if torch finds one.

    Attributes:
        steps: Training batches.
        rate: The learning rate.
        batch: Images in a batch.
        turn: Whether to augment training with rotations by any angle.
        seed: Of the first weights and of the batches.
        side_: Pixels along the side of the training images.
        scale_: Their peak level, by which every image is normalised.
    """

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
    def _draw_weights(self, rng: np.random.Generator) -> Weights:
        """The first weights. Those that depend on the classes are named `head.*`."""

    def _compute_loss(self, scores: "Tensor", targets: "Tensor") -> "Tensor":
        return require_module("torch").nn.functional.cross_entropy(scores, targets, label_smoothing=LABEL_SMOOTHING)

    def _compute_probabilities(self, scores: "Tensor") -> "Tensor":
        return scores.softmax(1)

    def fit(self, pictures: Array, labels: Labels, start: Self | None = None) -> Self:
        """Train from scratch, or by transfer from another network.

        Args:
            pictures: (count, side, side) images, in any unit.
            labels: One for each image.
            start: A trained network of the same kind and size. All but its head are the first weights.

        Returns:
            This classifier.
        """
        torch = require_module("torch")
        rng = np.random.default_rng(self.seed)
        images = _check_images(pictures)
        self.classes_ = np.unique(labels)
        self.side_ = images.shape[1]
        self.scale_ = estimate_peak_level(images)
        class_indices = encode_labels(self.classes_, labels, len(images))
        weights = self._draw_weights(rng)
        self.weights_ = weights if start is None else self._transfer_weights(start, weights)
        device = _choose_device()

        def compute_loss(module: Any) -> "Tensor":
            rows = rng.integers(len(images), size=self.batch)
            batch = normalise_images(augment_images(images[rows], rng, ROTATED_FRACTION * self.turn), self.scale_)
            scores = module(torch.from_numpy(batch[:, None]).to(device))
            return self._compute_loss(scores, torch.from_numpy(class_indices[rows]).to(device))

        self._optimise(compute_loss, self.steps, self.rate, WEIGHT_DECAY, device=device)
        return self

    def predict_proba(self, pictures: Array) -> Array:
        """Estimate class probabilities.

        Args:
            pictures: (count, side, side) images, of the size and in the unit of the training images.

        Returns:
            (count, classes) probabilities.
        """
        images = self.prepare_inputs(pictures)["images"]
        torch = require_module("torch")
        device = _choose_device()
        module = self._prepare_module(device)
        with torch.inference_mode():
            scores = torch.cat([module(batch.to(device)) for batch in images.split(self.batch)])
            return self._compute_probabilities(scores).cpu().numpy()

    def predict(self, pictures: Array) -> Array:
        """Classify images.

        Args:
            pictures: (count, side, side) images, of the size and in the unit of the training images.

        Returns:
            (count,) labels.
        """
        best = self.predict_proba(pictures).argmax(1)
        return self.classes_[best]

    @override
    def _compute_inputs(self, data: Array) -> dict[str, Array]:
        images = _check_images(data)
        if images.shape[1] != self.side_:
            raise InputError(f"it was trained on images {self.side_} pixels a side, not {images.shape[1]}")
        return {"images": normalise_images(images, self.scale_)[:, None]}

    def _prepare_module(self, device: str) -> "nn.Module":
        """A module with the present weights. It is reused, since building one is slower than classifying an image."""
        torch = require_module("torch")
        architecture = (repr(self), self.side_, len(self.classes_))
        built_for, module = _INFERENCE_MODULES.get(self, (None, None))
        if module is None or built_for != architecture:
            module = self.to_module().to(device)
            _INFERENCE_MODULES[self] = (architecture, module)
        for name, parameter in module.named_parameters():
            parameter.data = torch.as_tensor(self.weights_[name], device=device)
        return module

    def _transfer_weights(self, start: Self, fresh: Weights) -> Weights:
        """The fresh weights' head, on the body of `start`."""
        trained = getattr(start, "weights_", {})
        body = [name for name in fresh if not name.startswith("head.")]
        if any(name not in trained or trained[name].shape != fresh[name].shape for name in body):
            raise InputError(f"start must be a trained {type(self).__name__} of the same size")
        return fresh | {name: trained[name] for name in body}


def _check_images(images: Array) -> Array:
    images = np.asarray(images, np.float32)
    if images.ndim != 3 or images.shape[1] != images.shape[2] or not images.size:
        raise InputError(f"images must have shape (count, side, side), not {images.shape}")
    if not np.isfinite(images).all():
        raise InputError("the images hold NaN or infinity")
    return images


def _choose_device() -> str:
    return "cuda" if require_module("torch").cuda.is_available() else "cpu"
