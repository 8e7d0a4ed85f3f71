"""Audio, video and single images."""

import warnings
from pathlib import Path

import numpy as np

from polysense.core import limits
from polysense.core.errors import InputError
from polysense.core.files import count_pixels
from polysense.core.image_codecs import decode_image
from polysense.core.video import decode_video
from polysense.datasets.importing.series import Series, Take


def read_wav(path: Path) -> list[Take]:
    """Read a WAV file of integer or float samples.

    Args:
        path: The file.

    Returns:
        One take, with the stream `sound`: (samples, channels) float32, in which full scale is 1.
    """
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # of tags that it skips
            rate, audio = wavfile.read(path)
    except (ValueError, EOFError, UnboundLocalError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if audio.dtype.kind in "iu":
        full_scale = 2.0 ** (8 * audio.itemsize - 1)
        midpoint = 1 if audio.dtype.kind == "u" else 0  # 8-bit WAV is unsigned
        audio = audio / full_scale - midpoint
    values = audio.reshape(len(audio), -1).astype(np.float32)
    return [{"sound": Series(values, rate=rate, kind="audio", unit="full scale")}]


def read_video(path: Path) -> list[Take]:
    """Read any video that FFmpeg decodes, with each frame's own timestamp.

    Args:
        path: The file.

    Returns:
        One take, with the stream `camera`: (frames, height, width, 3) uint8 RGB.
    """
    video = decode_video(path)
    return [{"camera": Series(video.frames, video.times, video.rate, kind="image", unit="sRGB")}]


def read_image(path: Path) -> list[Take]:
    """Read one image. A greyscale one is taken to be a tactile image.

    Args:
        path: A JPEG or PNG file.

    Returns:
        One take, with either `camera`, (1, height, width, 3) RGB, or `skin`, (1, 1, height, width) grey levels.
    """
    with path.open("rb") as file:
        limits.PICTURE.check(path, count_pixels(file))
    image = decode_image(path.read_bytes(), path)
    if image.ndim == 2:
        return [{"skin": Series(image[None, None], kind="pressure", unit="grey")}]
    return [{"camera": Series(image[None], kind="image", unit="sRGB")}]
