"""Feature extractors: from an image to the vector that a classifier reads."""

from collections.abc import Callable
from functools import cache

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError
from polysense.core.extras import require_module
from polysense.core.images import compute_saturation, filter_separable, remap, resize_area, resize_linear

Backbone = Callable[[Array], Array]

BATCH_SIZE = 16  # images that a pretrained model takes at once

# The polar descriptor's sizes, all assumed.
SIDE = 100  # pixels that an image is resized to
RINGS = 24
ANGLES = 64  # samples round each ring
HARMONICS = 9

_SOBEL_SMOOTHING = np.array([1, 2, 1])
_SOBEL_DIFFERENCE = np.array([-1, 0, 1])
_ANGLES = np.arange(ANGLES) * 2 * np.pi / ANGLES
_RADII = np.linspace(0.08, 0.42, RINGS) * SIDE
_POLAR_GRID = (_RADII[:, None, None] * np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)  # (rings, angles, 2)
_PHASES = np.outer(np.arange(HARMONICS), _ANGLES)
_FOURIER_BASIS = (np.vstack([np.cos(_PHASES), np.sin(_PHASES)]) / ANGLES).astype(np.float32)  # (2 x harmonics, angles)


def backbone(name: str = "polar") -> Backbone:
    """Choose a feature extractor.

    Args:
        name: `polar`, a rotation-invariant descriptor of one object on a plain background; or a pretrained timm model
            such as `timm/inception_v3.tv_in1k`, which is downloaded and stays frozen.

    Returns:
        A function from a (height, width, 3) uint8 RGB image to its (features,), or from a stack of images to their
        (count, features).

    Raises:
        InputError: If the name is unknown.
        PolysenseError: If the weights cannot be fetched.
    """
    extract_batch = _describe_polar_batch if name.strip().lower() == "polar" else _load_pretrained(name)

    def extract_features(pictures: Array) -> Array:
        images = np.asarray(pictures)
        if images.dtype != np.uint8 or images.ndim not in (3, 4) or images.shape[-1] != 3 or not images.size:
            raise InputError(f"images must be uint8 (height, width, 3), not {images.dtype} {images.shape}")
        return extract_batch(images) if images.ndim == 4 else extract_batch(images[None])[0]

    return extract_features


def _describe_polar_batch(images: Array) -> Array:
    return np.array([_describe_polar(image) for image in images])


def _describe_polar(image: Array) -> Array:
    """Fourier magnitudes of colour, silhouette, edges and saturation round rings about the object; and last, sharpness.

    The phases are dropped, so rotating the image changes nothing.
    """
    small = resize_area(resize_linear(image, 2 * SIDE, 2 * SIDE), SIDE, SIDE)
    corners = small[:: SIDE - 1, :: SIDE - 1].reshape(4, 3)
    background = np.median(corners, axis=0)
    colour = (small - background.astype(np.float32)) / 255

    channel_sum = np.ones(3, np.float32)
    silhouette = np.minimum(2 * (np.abs(colour).reshape(-1, 3) @ channel_sum), 1).reshape(SIDE, SIDE)
    gradient_x = filter_separable(colour, _SOBEL_SMOOTHING, _SOBEL_DIFFERENCE)
    gradient_y = filter_separable(colour, _SOBEL_DIFFERENCE, _SOBEL_SMOOTHING)
    gradients = np.abs(gradient_x) + np.abs(gradient_y)
    edges = (gradients.reshape(-1, 3) @ channel_sum / 8).reshape(SIDE, SIDE)
    saturation = compute_saturation(small)
    saturated = np.clip((saturation - 130) / 40, 0, 1)  # a hand that holds the object is not

    weights = saturated + 0.01 * silhouette
    first_moments = np.array([weights.sum(0), weights.sum(1)]) @ np.arange(SIDE)
    centroid = first_moments / weights.sum() if weights.any() else np.full(2, SIDE / 2)
    grid = _POLAR_GRID + centroid.astype(np.float32)
    rings = remap(np.dstack([colour, silhouette, edges, saturated]), grid)
    squared_coefficients = np.matmul(_FOURIER_BASIS, rings) ** 2
    magnitudes = np.sqrt(squared_coefficients[:, :HARMONICS] + squared_coefficients[:, HARMONICS:])
    sharpness = np.log((np.square(edges).sum() + 1e-3) / (edges.sum() + 1))
    return np.append(np.sqrt(magnitudes + 1e-3), np.float32(sharpness))


@cache
def _load_pretrained(name: str) -> Backbone:
    torch = require_module("torch")
    timm = require_module("timm")
    model_name = name.removeprefix("timm/")
    if not timm.is_model(model_name):
        raise InputError(f"unknown backbone {name!r}; choose polar, or a timm model such as timm/inception_v3.tv_in1k")
    try:
        model = timm.create_model(model_name, pretrained=True, num_classes=0)
    except Exception as error:  # the hub's client and timm each fail in their own ways
        raise PolysenseError(f"cannot fetch the weights of {name}: {str(error).splitlines()[0]}") from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = model.eval().to(device, memory_format=torch.channels_last)
    input_size = model.pretrained_cfg["input_size"]
    mean = 255 * torch.tensor(model.pretrained_cfg["mean"], device=device)[:, None, None]
    std = 255 * torch.tensor(model.pretrained_cfg["std"], device=device)[:, None, None]
    # Half precision is three times as fast where the processor has it, and far slower where it does not.
    half_precision = device == "cuda" or _has_native_bfloat16()

    def extract_batch(images: Array) -> Array:
        features = []
        with torch.inference_mode(), torch.autocast(device, enabled=half_precision):
            for start in range(0, len(images), BATCH_SIZE):
                batch = torch.tensor(images[start : start + BATCH_SIZE], device=device).permute(0, 3, 1, 2).float()
                if batch.shape[1:] != input_size:
                    batch = torch.nn.functional.interpolate(batch, input_size[1:], mode="bilinear", antialias=True)
                features.append(model((batch - mean) / std).float().cpu().numpy())
        return np.concatenate(features)

    return extract_batch


def _has_native_bfloat16() -> bool:
    """Ask the one private function of torch that this package uses. A torch without it runs in full precision."""
    is_supported = getattr(require_module("torch").cpu, "_is_avx512_bf16_supported", None)
    return is_supported is not None and is_supported()
