"""Audio, video and single images."""

import math
import warnings
from pathlib import Path

import cv2
import numpy as np

from polysense.core import limits
from polysense.core.errors import InputError
from polysense.core.files import count_pixels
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
    """Read any video that OpenCV decodes, with each frame's own timestamp.

    Args:
        path: The file.

    Returns:
        One take, with the stream `camera`: (frames, height, width, 3) uint8 RGB.
    """
    frames = []
    times = []
    capture = cv2.VideoCapture(str(path))
    try:
        dimensions = (cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        limits.ARRAYS.check(path, 3 * math.prod(max(capture.get(each), 0) for each in dimensions))
        while True:
            has_frame, bgr = capture.read()
            if not has_frame:
                break
            frames.append(bgr[..., ::-1])
            times.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            limits.ARRAYS.check(path, len(frames) * frames[0].size)  # the header may understate it
        rate = capture.get(cv2.CAP_PROP_FPS)
    finally:
        capture.release()
    if not frames:
        raise InputError(f"{path} is not a video that OpenCV can read")
    return [{"camera": Series(np.array(frames), np.array(times), rate or None, kind="image", unit="sRGB")}]


def read_image(path: Path) -> list[Take]:
    """Read one image. A greyscale one is taken to be a tactile image.

    Args:
        path: A JPEG or PNG file.

    Returns:
        One take, with either `camera`, (1, height, width, 3) RGB, or `skin`, (1, 1, height, width) grey levels.
    """
    with path.open("rb") as file:
        limits.PICTURE.check(path, count_pixels(file))
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if data.size else None
    if image is None:
        raise InputError(f"{path} is not an image that can be read")
    if image.ndim == 2:
        return [{"skin": Series(image[None, None], kind="pressure", unit="grey")}]
    return [{"camera": Series(image[None, ..., ::-1], kind="image", unit="sRGB")}]
