"""From a picture to the features that a classifier reads."""

from collections.abc import Callable
from functools import cache

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError
from polysense.core.extras import require_module

Backbone = Callable[[Array], Array]
RINGS, SPOKES, HARMONICS = 24, 64, 9
SIDE = 100  # pixels that a picture is shrunk to
BATCH = 16


def backbone(name: str = "polar") -> Backbone:
    """`polar`, or a pretrained timm model such as `timm/inception_v3.tv_in1k`, which stays frozen.

    The result takes one RGB picture (height, width, 3) or a stack of them, and gives a vector for each.
    """
    describe = _polar_stack if name.strip().lower() == "polar" else _pretrained(name)

    def features(pictures: Array) -> Array:
        pictures = np.asarray(pictures)
        if pictures.dtype != np.uint8 or pictures.ndim not in (3, 4) or pictures.shape[-1] != 3 or not pictures.size:
            raise InputError(f"pictures must be uint8 (height, width, 3), not {pictures.dtype} {pictures.shape}")
        return describe(pictures) if pictures.ndim == 4 else describe(pictures[None])[0]

    return features


def _polar_stack(pictures: Array) -> Array:
    return np.array([_polar(picture) for picture in pictures])


def _polar(picture: Array) -> Array:
    """How colour, outline, edges and vividness vary round rings about an object on a plain background; and last,
    how sharp its edges are.

    Only the sizes of each ring's harmonics are kept, so turning the picture changes nothing.
    """
    import cv2

    small = cv2.resize(cv2.resize(picture, (2 * SIDE, 2 * SIDE)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    behind = np.median(small[:: SIDE - 1, :: SIDE - 1].reshape(4, 3), axis=0)
    colour = cv2.subtract(small, (*behind.tolist(), 0), dtype=cv2.CV_32F) / 255
    total = np.ones((1, 3), np.float32)
    outline = np.minimum(2 * cv2.transform(np.abs(colour), total), 1)
    edges = cv2.transform(np.abs(cv2.Sobel(colour, -1, 1, 0)) + np.abs(cv2.Sobel(colour, -1, 0, 1)), total / 8)
    vivid = np.clip((cv2.cvtColor(small, cv2.COLOR_RGB2HSV)[..., 1].astype(np.float32) - 130) / 40, 0, 1)  # skin is not
    moments = cv2.moments(vivid + 0.01 * outline)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] if moments["m00"] else np.full(2, SIDE / 2)
    places = _RINGS + centre.astype(np.float32)
    rings = [cv2.remap(layer, places, None, cv2.INTER_LINEAR) for layer in (colour, outline, edges, vivid)]
    waves = np.matmul(_WAVES, np.dstack(rings)) ** 2
    sharpness = np.log((cv2.norm(edges, cv2.NORM_L2SQR) + 1e-3) / (cv2.norm(edges, cv2.NORM_L1) + 1))
    return np.append(np.sqrt(np.sqrt(waves[:, :HARMONICS] + waves[:, HARMONICS:]) + 1e-3), np.float32(sharpness))


_TURNS = np.arange(SPOKES) * 2 * np.pi / SPOKES
_RINGS = (np.linspace(0.08, 0.42, RINGS)[:, None, None] * SIDE * np.c_[np.cos(_TURNS), np.sin(_TURNS)]).astype("f4")
_WAVES = np.vstack([wave(np.outer(np.arange(HARMONICS), _TURNS)) / SPOKES for wave in (np.cos, np.sin)]).astype("f4")


@cache
def _pretrained(name: str) -> Backbone:
    torch, timm = require_module("torch"), require_module("timm")
    if not timm.is_model(short := name.removeprefix("timm/")):
        raise InputError(f"unknown backbone {name!r}; choose polar, or a timm model such as timm/inception_v3.tv_in1k")
    try:
        model = timm.create_model(short, pretrained=True, num_classes=0)
    except Exception as error:  # the hub's client and timm each fail in their own ways
        raise PolysenseError(f"cannot fetch the weights of {name}: {str(error).splitlines()[0]}") from error
    device, usual = "cuda" if torch.cuda.is_available() else "cpu", model.pretrained_cfg
    model = model.eval().to(device, memory_format=torch.channels_last)
    mean, spread = (255 * torch.tensor(usual[key], device=device)[:, None, None] for key in ("mean", "std"))
    # Half precision is three times as fast where the processor has it, and far slower where it does not.
    halved = device == "cuda" or torch.cpu._is_avx512_bf16_supported()

    def describe(pictures: Array) -> Array:
        found = []
        with torch.inference_mode(), torch.autocast(device, enabled=halved):
            for first in range(0, len(pictures), BATCH):
                batch = torch.tensor(pictures[first : first + BATCH], device=device).permute(0, 3, 1, 2).float()
                if batch.shape[1:] != usual["input_size"]:
                    batch = torch.nn.functional.interpolate(
                        batch, usual["input_size"][1:], mode="bilinear", antialias=True
                    )
                found.append(model((batch - mean) / spread).float().cpu().numpy())
        return np.concatenate(found)

    return describe
