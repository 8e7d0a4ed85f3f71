"""Text and lines on images."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from polysense.core.arrays import Array

Colour = tuple[int, int, int]  # RGB, from 0 to 255
_SUPERSAMPLING = 2  # lines are drawn this much finer and then averaged, since Pillow does not antialias them


def draw_text(image: Array, text: str, origin: tuple[int, int], size: int, colour: Colour) -> Array:
    """Write one line of text. Whatever does not fit is cut off.

    Args:
        image: (height, width, 3) uint8 RGB, which is not changed.
        text: The line.
        origin: The (column, row) of its baseline's left end.
        size: The font's, in pixels.
        colour: The text's.

    Returns:
        A new image of the same shape.
    """
    canvas = Image.fromarray(image)
    x: float = origin[0]
    for character in text:
        glyph, (left, top), advance = _render_glyph(character, size)
        canvas.paste(colour, (round(x) + left, origin[1] + top), glyph)
        x += advance
    return np.array(canvas)


def draw_polylines(width: int, height: int, background: Colour, lines: Iterable[tuple[Array, Colour]]) -> Array:
    """Draw antialiased lines, one pixel wide, on a plain background.

    Args:
        width: The image's, in pixels.
        height: The image's, in pixels.
        background: Its colour.
        lines: For each, its (points, 2) vertices as (column, row), and its colour.

    Returns:
        (height, width, 3) uint8 RGB.
    """
    canvas = Image.new("RGB", (_SUPERSAMPLING * width, _SUPERSAMPLING * height), background)
    pen = ImageDraw.Draw(canvas)
    for points, colour in lines:
        pen.line((_SUPERSAMPLING * points).ravel().tolist(), colour, _SUPERSAMPLING)
    return np.array(canvas.reduce(_SUPERSAMPLING))


@cache
def _load_font(size: int) -> ImageFont.FreeTypeFont:
    """Load Matplotlib's font. Pillow's own lacks the µ and ² of units."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)


@cache
def _render_glyph(character: str, size: int) -> tuple[Image.Image, tuple[int, int], float]:
    """Return a character's coverage, its offset from the pen, and how far it moves the pen, in pixels.

    A dashboard's captions change at every frame, and rendering them afresh would cost more than its plots.
    """
    font = _load_font(size)
    left, top, right, bottom = map(int, font.getbbox(character, anchor="ls"))
    glyph = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(glyph).text((-left, -top), character, 255, font, "ls")
    return glyph, (left, top), font.getlength(character)
