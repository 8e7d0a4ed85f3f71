"""Sound, video and single pictures."""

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
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # of tags that it skips
            rate, sound = wavfile.read(path)
    except (ValueError, EOFError, UnboundLocalError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if sound.dtype.kind in "iu":
        half = 2.0 ** (8 * sound.itemsize - 1)
        sound = sound / half - (sound.dtype.kind == "u")
    return [{"sound": Series(sound.reshape(len(sound), -1).astype(np.float32), None, rate, "audio", "full scale")}]


def read_video(path: Path) -> list[Take]:
    capture, frames, times = cv2.VideoCapture(str(path)), [], []
    try:
        promised = (cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        limits.ARRAYS.check(path, 3 * math.prod(max(capture.get(each), 0) for each in promised))
        while (found := capture.read())[0]:
            frames.append(found[1][..., ::-1])
            times.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            limits.ARRAYS.check(path, len(frames) * frames[0].size)
        rate = capture.get(cv2.CAP_PROP_FPS)
    finally:
        capture.release()
    if not frames:
        raise InputError(f"{path} is not a video that OpenCV can read")
    return [{"camera": Series(np.array(frames), np.array(times), rate or None, "image", "sRGB")}]


def read_picture(path: Path) -> list[Take]:
    """A grey one is taken to be a pressure image."""
    with path.open("rb") as file:
        limits.PICTURE.check(path, count_pixels(file))
    data = np.fromfile(path, np.uint8)
    if not data.size or (picture := cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)) is None:
        raise InputError(f"{path} is not a picture that can be read")
    if picture.ndim == 2:
        return [{"skin": Series(picture[None, None], kind="pressure", unit="grey")}]
    return [{"camera": Series(picture[None, ..., ::-1], kind="image", unit="sRGB")}]
