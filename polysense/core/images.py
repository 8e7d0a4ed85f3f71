"""Resizing, filtering and resampling of images, with OpenCV's conventions but without OpenCV.

Its several packages all install `cv2`, so depending on any one would overwrite the one that a user has.

An image is (height, width) or (height, width, channels), and the first pixel's centre is at (0, 0). Results keep the
image's dtype, and integers, which must be unsigned, are rounded. The loops are compiled because cameras, faults and
policies run them at every step.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, kernel


class _Taps(NamedTuple):
    """How each new pixel along one axis is made from old ones.

    Attributes:
        indices: (taps, new length) the old pixels.
        weights: (taps, new length) float32, which sum to 1 for each new pixel.
    """

    indices: Array
    weights: Array


def resize_area(image: Array, width: int, height: int) -> Array:
    """Resize an image by averaging over each new pixel's area, so that shrinking does not alias.

    If either side grows, each new pixel blends only the first two old ones that it overlaps along each axis.

    Args:
        image: (rows, columns) or (rows, columns, channels).
        width: The new number of columns.
        height: The new number of rows.

    Returns:
        (height, width) or (height, width, channels).
    """
    shrinks = height <= image.shape[0] and width <= image.shape[1]
    return _resize(image, width, height, "area" if shrinks else "overlap")


def resize_linear(image: Array, width: int, height: int) -> Array:
    """Resize an image by bilinear interpolation, with no antialiasing.

    Args:
        image: (rows, columns) or (rows, columns, channels).
        width: The new number of columns.
        height: The new number of rows.

    Returns:
        (height, width) or (height, width, channels).
    """
    return _resize(image, width, height, "linear")


def resize_nearest(image: Array, width: int, height: int) -> Array:
    """Resize an image without blending: each new pixel takes the old one under its top left corner.

    Args:
        image: (rows, columns) or (rows, columns, channels).
        width: The new number of columns.
        height: The new number of rows.

    Returns:
        (height, width) or (height, width, channels).
    """
    # The zoom is inverted, as in OpenCV, so that a corner on the edge between two pixels falls in the same one.
    rows = (np.arange(height) * (1 / (height / image.shape[0]))).astype(int)
    columns = (np.arange(width) * (1 / (width / image.shape[1]))).astype(int)
    return image.take(rows, 0).take(columns, 1)


def box_blur(image: Array, width: int, height: int) -> Array:
    """Average an image over a sliding box. Beyond its edges it is mirrored about the outermost pixels.

    Args:
        image: (rows, columns) or (rows, columns, channels).
        width: The box's, in pixels. An even one reaches a pixel further to the left than to the right.
        height: The box's, in pixels. An even one reaches a pixel further up than down.

    Returns:
        An image of the same shape.
    """
    rows = _flatten_rows(image)
    channels = rows.shape[1] // image.shape[1]
    padded_rows = _mirror_indices(image.shape[0], height, 1)
    padded_columns = _mirror_indices(image.shape[1], width, channels)
    sums = np.zeros(len(padded_columns), np.int32 if image.dtype == np.uint8 else np.float64)
    blurred = np.empty_like(rows)
    _slide_box(rows, padded_rows, padded_columns, channels, sums, _choose_rounding(image), blurred)
    return blurred.reshape(image.shape)


def filter_separable(image: Array, vertical: Array, horizontal: Array) -> Array:
    """Correlate an image with a separable filter. Beyond its edges it is mirrored about the outermost pixels.

    Args:
        image: (rows, columns) or (rows, columns, channels) float32.
        vertical: An odd number of weights, from top to bottom.
        horizontal: An odd number of weights, from left to right.

    Returns:
        An image of the same shape.
    """
    rows = _flatten_rows(image)
    channels = rows.shape[1] // image.shape[1]
    padded_rows = _mirror_indices(image.shape[0], len(vertical), 1)
    padded_columns = _mirror_indices(image.shape[1], len(horizontal), channels)
    weights = (vertical.astype(np.float32), horizontal.astype(np.float32))
    filtered = np.zeros_like(rows)
    _correlate(rows, padded_rows, padded_columns, channels, weights, filtered)
    return filtered.reshape(image.shape)


def remap(image: Array, points: Array) -> Array:
    """Sample an image between its pixels, by bilinear interpolation. Beyond its edges it is zero.

    Args:
        image: (rows, columns) or (rows, columns, channels).
        points: (..., 2) finite (column, row) coordinates.

    Returns:
        (...) or (..., channels).
    """
    rows = _flatten_rows(image)
    channels = rows.shape[1] // image.shape[1]
    flat_points = np.ascontiguousarray(points, np.float32).reshape(-1, 2)
    samples = np.empty((len(flat_points), channels), image.dtype)
    _interpolate(rows, flat_points, _choose_rounding(image), samples)
    return samples.reshape(*points.shape[:-1], *image.shape[2:])


def compute_saturation(image: Array) -> Array:
    """Compute the S of HSV: the spread of a pixel's channels, over the brightest of them.

    Args:
        image: (..., 3) uint8 RGB.

    Returns:
        (...) float32 whole numbers, from 0 for grey to 255.
    """
    red, green, blue = np.moveaxis(image, -1, 0)
    brightest = np.maximum(np.maximum(red, green), blue)
    spread = brightest - np.minimum(np.minimum(red, green), blue)
    return np.floor(255 * spread.astype(np.float32) / np.maximum(brightest, 1) + 0.5)


def _flatten_rows(image: Array) -> Array:
    """Return a contiguous (height, width x channels) array."""
    return np.ascontiguousarray(image).reshape(len(image), -1)


def _choose_rounding(image: Array) -> np.float32:
    """Return what to add to a result, so that storing it in the image's dtype rounds it."""
    return np.float32(0 if image.dtype.kind == "f" else 0.5)


def _interleave(indices: Array, channels: int) -> Array:
    """Turn pixels' indices (..., n) into those of their channels in a flattened row, (..., n x channels)."""
    interleaved = indices[..., None] * channels + np.arange(channels)
    return interleaved.reshape(*indices.shape[:-1], -1).astype(np.uint32)  # unsigned ones index faster


@lru_cache(64)
def _mirror_indices(length: int, window: int, channels: int) -> Array:
    """Return the indices along an axis, padded by reflection so that a window fits round every pixel."""
    return _interleave(np.pad(np.arange(length), (window // 2, (window - 1) // 2), "reflect"), channels)


def _resize(image: Array, width: int, height: int, method: str) -> Array:
    rows = _flatten_rows(image)
    channels = rows.shape[1] // image.shape[1]
    row_taps = _make_taps(image.shape[0], height, 1, method)
    column_taps = _make_taps(image.shape[1], width, channels, method)
    resized = np.empty((height, width * channels), image.dtype)
    _apply_taps(rows, row_taps, column_taps, _choose_rounding(image), resized)
    return resized.reshape(height, width, *image.shape[2:])


@lru_cache(64)
def _make_taps(old_length: int, new_length: int, channels: int, method: str) -> _Taps:
    # In units in which an old pixel is `new_length` long and a new one `old_length`, so that edges are whole numbers.
    starts = np.arange(new_length) * old_length
    ends = starts + old_length
    first = starts // new_length
    if method == "area":
        count = ((ends - 1) // new_length - first).max() + 1
        indices = first + np.arange(count)[:, None]
        overlaps = np.minimum((indices + 1) * new_length, ends) - np.maximum(indices * new_length, starts)
        weights = overlaps.clip(0) / old_length
    else:
        if method == "overlap":
            fractions = (ends - (first + 1) * new_length).clip(0) / old_length
        else:
            first, fractions = np.divmod((starts + ends) / (2 * new_length) - 0.5, 1)
        indices = np.array([first, first + 1], int)
        weights = np.array([1 - fractions, fractions])
    indices = indices.clip(0, old_length - 1)
    return _Taps(_interleave(indices, channels), np.repeat(weights, channels, 1).astype(np.float32))


@kernel
def _apply_taps(image: Array, row_taps: _Taps, column_taps: _Taps, rounding: np.float32, out: Array) -> None:
    old_row = np.empty(image.shape[1], np.float32)
    new_row = np.empty(out.shape[1], np.float32)
    for y in range(len(out)):
        old_row[:] = 0
        for k in range(len(row_taps.indices)):
            source = image[row_taps.indices[k, y]]
            weight = row_taps.weights[k, y]
            if weight:
                for x in range(len(old_row)):
                    old_row[x] += weight * np.float32(source[x])
        new_row[:] = rounding
        for k in range(len(column_taps.indices)):
            indices = column_taps.indices[k]
            weights = column_taps.weights[k]
            for x in range(len(new_row)):
                new_row[x] += weights[x] * old_row[indices[x]]
        for x in range(len(new_row)):
            out[y, x] = new_row[x]


@kernel
def _slide_box(
    image: Array, rows: Array, columns: Array, channels: int, sums: Array, rounding: np.float32, out: Array
) -> None:
    """Keep running sums, so that a large box costs no more than a small one. `sums` is zeroed scratch for a row."""
    box_height = len(rows) - len(image) + 1
    length = image.shape[1]
    reach = len(columns) - length  # from the box's first column to its last
    scale = 1 / (box_height * (reach // channels + 1))
    column_sums = np.zeros(length, sums.dtype)
    for i in range(len(rows)):
        entering = image[rows[i]]
        for x in range(length):
            column_sums[x] += entering[x]
        y = i - box_height + 1
        if y < 0:
            continue
        for channel in range(channels):
            total = sums.dtype.type(0)
            for x in range(channel, reach, channels):
                total += column_sums[columns[x]]
            for pixel in range(length // channels):
                left = np.uint64(pixel * channels + channel)
                total += column_sums[columns[left + np.uint64(reach)]]
                sums[left] = total
                total -= column_sums[columns[left]]
        leaving = image[rows[y]]
        for x in range(length):
            column_sums[x] -= leaving[x]
        for x in range(length):
            out[y, x] = sums[x] * scale + rounding


@kernel
def _correlate(
    image: Array, rows: Array, columns: Array, channels: int, weights: tuple[Array, Array], out: Array
) -> None:
    vertical, horizontal = weights
    length = image.shape[1]
    row = np.empty(length, np.float32)
    padded_row = np.empty(len(columns), np.float32)
    for y in range(len(out)):
        row[:] = 0
        for k in range(len(vertical)):
            source = image[rows[y + k]]
            weight = vertical[k]
            for x in range(length):
                row[x] += weight * source[x]
        for x in range(len(columns)):
            padded_row[x] = row[columns[x]]
        target = out[y]
        for k in range(len(horizontal)):
            shifted = padded_row[k * channels :]
            weight = horizontal[k]
            for x in range(length):
                target[x] += weight * shifted[x]


@kernel
def _interpolate(image: Array, points: Array, rounding: np.float32, out: Array) -> None:
    channels = out.shape[1]
    last_row = len(image) - 1
    last_column = image.shape[1] // channels - 1
    one = np.float32(1)
    for i in range(len(points)):
        x = np.floor(points[i, 0])
        y = np.floor(points[i, 1])
        right_weight = points[i, 0] - x
        lower_weight = points[i, 1] - y
        left_weight = one - right_weight
        upper_weight = one - lower_weight
        left = int(x)
        upper = int(y)
        right = left + 1
        lower = upper + 1
        if not (0 <= left < last_column and 0 <= upper < last_row):
            # A neighbour outside the image counts for nothing, so any pixel may be read in its place.
            left_weight *= np.float32(0 <= left <= last_column)
            right_weight *= np.float32(0 <= right <= last_column)
            upper_weight *= np.float32(0 <= upper <= last_row)
            lower_weight *= np.float32(0 <= lower <= last_row)
            left = min(max(left, 0), last_column)
            right = min(max(right, 0), last_column)
            upper = min(max(upper, 0), last_row)
            lower = min(max(lower, 0), last_row)
        above = np.uint64(upper)
        below = np.uint64(lower)
        for channel in range(channels):
            first = np.uint64(left * channels + channel)
            second = np.uint64(right * channels + channel)
            top = left_weight * np.float32(image[above, first]) + right_weight * np.float32(image[above, second])
            bottom = left_weight * np.float32(image[below, first]) + right_weight * np.float32(image[below, second])
            out[i, channel] = upper_weight * top + lower_weight * bottom + rounding
