"""Encoding and decoding of still images, such as JPEG and PNG."""

import io
import warnings
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from polysense.core.arrays import Array
from polysense.core.errors import InputError

JPEG_QUALITY = 95  # of 100; assumed
PNG_COMPRESSION = 1  # zlib's quickest level
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")  # not all of Pillow's, one of which runs another program
_PNG_BIT_DEPTH = 24  # the byte of a PNG file that gives it


def encode_image(image: Array, image_format: str) -> bytes:
    """Compress an image.

    Args:
        image: (height, width, 3) uint8 RGB, or (height, width) grey levels.
        image_format: `png` or `jpeg`.

    Returns:
        The contents of a file.
    """
    file = io.BytesIO()
    Image.fromarray(image).save(file, image_format, quality=JPEG_QUALITY, compress_level=PNG_COMPRESSION)
    return file.getvalue()


def decode_image(data: bytes, name: object, mode: Literal["RGB", "L"] | None = None) -> Array:
    """Decompress an image. It is turned upright if its EXIF data says so, and any transparency is dropped.

    Args:
        data: The contents of a file.
        name: What to call it in an error.
        mode: `RGB` for 8-bit colour, or `L` for 8-bit grey. By default it keeps its own channels and bit depth.

    Returns:
        (height, width, 3) RGB, or (height, width) grey levels.

    Raises:
        InputError: If it is not a whole image.
    """
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
            if mode == "L":
                stored.draft("L", None)  # a JPEG's own luma, which a round trip through RGB would change
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):  # 16-bit grey
                levels = np.array(image).astype(np.uint16)
                if mode is None:
                    return levels
                image = Image.fromarray((levels >> 8).astype(np.uint8))
            elif mode is None and stored.format == "PNG" and data[_PNG_BIT_DEPTH] == 16:
                return _decode_deep_colour(data)
            return np.array(image.convert(mode or ("L" if image.mode in ("1", "L") else "RGB")))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{name} is not an image that can be read") from None


def _decode_deep_colour(png: bytes) -> Array:
    """Return (height, width, 3) uint16 RGB. Pillow would keep only each channel's upper 8 bits."""
    import av

    with av.open(io.BytesIO(png), "r", "png_pipe") as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb48le")
