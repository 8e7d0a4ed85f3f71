"""Features: streams in forms that are easy to learn from."""

from functools import lru_cache

import numpy as np

from polysense.core.arrays import Array
from polysense.core.streams import StreamSpec

QUIET = -120.0  # dB re one of the stream's unit: the floor of a log-mel spectrum (assumed)
LOUD = 80.0  # dB, likewise: its ceiling (assumed)
_MEL_CORNER = 700  # Hz: the mel scale is proportional to log(1 + frequency / this)


def is_picture(spec: StreamSpec) -> bool:
    """Return whether a stream's samples are images: a camera's, or tactile images.

    Args:
        spec: The stream's spec.
    """
    return spec.kind in ("image", "depth", "mask") or bool(spec.pitch)


@lru_cache(64)
def _build_mel_filterbank(samples: int, rate: float, bands: int) -> tuple[Array, Array]:
    """Return a (samples, 1) Hann window, and (bands, bins) triangular filters that share out a spectrum's power."""
    window = np.hanning(samples + 2)[1:-1]
    frequencies = np.fft.rfftfreq(samples, 1 / rate)
    mels = np.linspace(0, np.log1p(rate / 2 / _MEL_CORNER), bands + 2)
    edges = _MEL_CORNER * np.expm1(mels)[:, None]
    centres = edges[1:-1]
    # No side of a triangle is narrower than a frequency bin, or it could fall between two.
    bin_width = rate / samples
    lower_width = np.maximum(centres - edges[:-2], bin_width)
    upper_width = np.maximum(edges[2:] - centres, bin_width)
    offsets = frequencies - centres
    triangles = np.maximum(1 - np.where(offsets < 0, -offsets / lower_width, offsets / upper_width), 0)
    filters = triangles * 2 / (samples * (window**2).sum())  # one-sided, and corrected for the window's power
    return window[:, None].astype(np.float32), filters.astype(np.float32)


def log_mel(block: Array, rate: float, bands: int) -> Array:
    """Compute the log-mel spectrum of a block of audio. The bands' powers add up to its mean square.

    Args:
        block: (samples, channels) signal.
        rate: Its sample rate, in Hz.
        bands: The number of mel bands, from 0 Hz to the Nyquist frequency.

    Returns:
        (channels, bands) float32, in dB re one of the signal's unit, from `QUIET` to `LOUD`.
    """
    window, filters = _build_mel_filterbank(len(block), rate, bands)
    spectrum = np.fft.rfft(block.reshape(len(block), -1) * window, axis=0)
    power = filters @ np.abs(spectrum) ** 2
    decibels = 10 * np.log10(power.T + 1e-30)
    return decibels.clip(QUIET, LOUD).astype(np.float32)


def downsample_image(spec: StreamSpec, picture: Array, side: int) -> Array:
    """Shrink an image to a square: by averaging, or by nearest neighbour for a segmentation mask.

    Args:
        spec: The stream's spec.
        picture: One sample: (height, width), (height, width, 3), or (patches, height, width) tactile images.
        side: The new height and width, in pixels.

    Returns:
        The sample with its other axes unchanged.
    """
    from polysense.core.images import resize_area, resize_nearest  # here, since it loads numba

    if spec.pitch:
        return np.stack([resize_area(patch, side, side) for patch in picture])
    resize = resize_nearest if spec.kind == "mask" else resize_area
    return resize(picture, side, side)


def scale_to_unit(spec: StreamSpec, value: Array) -> Array:
    """Normalise a stream by a fixed rule. Pressure and gas are logarithmic, so that a light touch or a trace shows.

    Args:
        spec: The stream's spec.
        value: Samples of any shape, in the stream's unit.

    Returns:
        float32 of the same shape, within [-1, 1].
    """
    value = value.astype(np.float32)
    if spec.unit == "R/R0":
        scaled = np.tanh(np.log(np.maximum(value, 1e-6)))
    elif spec.kind == "pressure":
        kpa = (value - spec.zero) * spec.scale
        full_scale_kpa = min((spec.high - spec.zero) * spec.scale, 1e6)  # capped, since it may be infinite
        scaled = np.sign(kpa) * np.log1p(np.abs(kpa)) / float(np.log1p(full_scale_kpa))
    elif np.isfinite([spec.low, spec.high]).all():
        scaled = (2 * value - (spec.high + spec.low)) / (spec.high - spec.low)
    else:
        scaled = value / (1 + np.abs(value))
    return scaled.clip(-1, 1).astype(np.float32)
