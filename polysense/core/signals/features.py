"""Streams in forms that are easy to learn from."""

from functools import lru_cache

import cv2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.streams import StreamSpec

QUIET, LOUD = -120.0, 80.0  # dB, re one of the stream's unit


def is_picture(spec: StreamSpec) -> bool:
    return spec.kind in ("image", "depth", "mask") or bool(spec.pitch)


@lru_cache(64)
def _mel_bank(samples: int, rate: float, bands: int) -> tuple[Array, Array]:
    """A window, and triangles that share out a spectrum's power. None is narrower than the spectrum's steps."""
    pitches, window = np.fft.rfftfreq(samples, 1 / rate), np.hanning(samples + 2)[1:-1]
    edges = 700 * np.expm1(np.linspace(0, np.log1p(rate / 2 / 700), bands + 2))[:, None]
    below, above = (np.maximum(gaps, rate / samples) for gaps in (edges[1:-1] - edges[:-2], edges[2:] - edges[1:-1]))
    away = pitches - edges[1:-1]
    bank = np.maximum(1 - np.where(away < 0, -away / below, away / above), 0) * 2 / (samples * (window**2).sum())
    return window[:, None].astype(np.float32), bank.astype(np.float32)


def log_mel(block: Array, rate: float, bands: int) -> Array:
    """(channels, bands) in dB, from (samples, channels). The bands' powers add up to the mean square."""
    window, bank = _mel_bank(len(block), rate, bands)
    power = bank @ np.abs(np.fft.rfft(block.reshape(len(block), -1) * window, axis=0)) ** 2
    return (10 * np.log10(power.T + 1e-30)).clip(QUIET, LOUD).astype(np.float32)


def downsample_image(spec: StreamSpec, picture: Array, side: int) -> Array:
    """`side` pixels square, by averaging. A mask's numbers are picked, and a skin's fingers are kept apart."""
    if spec.pitch:
        return np.stack([cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in picture])
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_NEAREST if spec.kind == "mask" else cv2.INTER_AREA)


def scale_to_unit(spec: StreamSpec, value: Array) -> Array:
    """Within [-1, 1], by a fixed rule. Pressure and gas are logarithmic, so that a light touch or a whiff shows."""
    value = value.astype(np.float32)
    if spec.unit == "R/R0":
        value = np.tanh(np.log(np.maximum(value, 1e-6)))
    elif spec.kind == "pressure":
        kpa, top = (value - spec.zero) * spec.scale, (spec.high - spec.zero) * spec.scale
        value = np.sign(kpa) * np.log1p(np.abs(kpa)) / float(np.log1p(min(top, 1e6)))
    elif np.isfinite([spec.low, spec.high]).all():
        value = (2 * value - (spec.high + spec.low)) / (spec.high - spec.low)
    else:
        value = value / (1 + np.abs(value))
    return value.clip(-1, 1).astype(np.float32)
