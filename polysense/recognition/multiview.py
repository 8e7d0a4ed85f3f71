"""Several calibrated cameras: carving an object from its outlines, and finding markers.

A camera is its 3 x 4 projection matrix, K [R t] (the capsule paper's Eq. 1), and its pictures are undistorted RGB.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError, PolysenseError

KEY = 0.07  # a pixel whose shares of red, green and blue differ this much from the screen's is not the screen
DARKEST = 40  # sum of a pixel's channels below which it shows nothing
COARSE, FINE = 48, 64  # voxels along each side, first of the whole space and then of the object's box
VIVID, AGREED = 0.8, 2.0  # a marker's least saturation; pixels within which its views must agree


class Carving(NamedTuple):
    centre: Array  # of its volume
    size: Array  # of its box, along the world's axes
    volume: float
    points: Array  # (n, 3): the centres of the voxels that remain


def extract_silhouette(picture: Array) -> Array | None:
    """Where the picture is not the screen's colour, which is the commonest along its edge. Shade makes no difference.
    A picture that is mostly black gives None, and a black part of one may hide anything."""
    colours = picture.astype(np.float32)
    totals = colours @ np.ones(3, np.float32)
    if np.median(totals[::8, ::8]) < DARKEST:
        return None
    shares = colours / (totals + 1)[..., None]
    rim = np.concatenate([shares[0], shares[-1], shares[:, 0], shares[:, -1]])
    screen = np.median(rim[rim.sum(1) > 0.95], 0)
    return cv2.medianBlur(
        ((np.abs(shares - screen) @ np.ones(3, np.float32) > KEY) | (totals < DARKEST)).astype("u1"), 3
    )


def carve(pictures: Sequence[Array], cameras: Sequence[Array], low: Sequence[float], high: Sequence[float]) -> Carving:
    """The visual hull of the largest thing between two corners, the first of which is on the table."""
    from scipy import ndimage

    if len(pictures) != len(cameras):
        raise InputError(f"there are {len(pictures)} pictures for {len(cameras)} cameras")
    views = [
        (mask, camera)
        for picture, camera in zip(pictures, cameras, strict=True)
        if (mask := extract_silhouette(picture)) is not None
    ]
    if len(views) < 3:
        raise PolysenseError(f"carving needs three cameras that see, and only {len(views)} do")
    corners = np.array([low, high], float)
    for count in (COARSE, FINE):
        step, kept = (corners[1] - corners[0]) / count, np.ones((count,) * 3, bool)
        for mask, camera in views:
            _carve(mask, camera, corners[0] + step / 2, step, kept)
        parts, found = ndimage.label(kept)
        if not found:
            raise PolysenseError("the cameras see nothing that differs in colour from the screen")
        points = corners[0] + step * (np.argwhere(parts == np.bincount(parts[kept]).argmax()) + 0.5)
        corners = np.clip([points.min(0) - 2 * step, points.max(0) + 2 * step], low, high)
    return Carving(points.mean(0), np.ptp(points, axis=0) + step, float(len(points) * step.prod()), points)


@kernel
def _carve(mask: Array, camera: Array, first: Array, step: Array, kept: Array) -> None:
    for i, j, k in np.ndindex(kept.shape):
        if kept[i, j, k]:
            x, y, z = first[0] + i * step[0], first[1] + j * step[1], first[2] + k * step[2]
            depth = camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z + camera[2, 3]
            u = (camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z + camera[0, 3]) / depth
            v = (camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z + camera[1, 3]) / depth
            if depth > 0 and 0 <= u < mask.shape[1] - 1 and 0 <= v < mask.shape[0] - 1:
                column, row, across, down = int(u), int(v), u % 1, v % 1
                upper = mask[row, column] * (1 - across) + mask[row, column + 1] * across
                lower = mask[row + 1, column] * (1 - across) + mask[row + 1, column + 1] * across
                kept[i, j, k] = upper * (1 - down) + lower * down > 0.5


def spots(picture: Array, hues: Sequence[float]) -> Array:
    """(markers, 2): the pixel at the middle of the ball of each hue, in turns. NaN if it is hidden, even partly."""
    hue, saturation, value = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV_FULL))
    rows, columns = np.nonzero((saturation > 255 * VIVID) & (value > DARKEST))
    nearest = np.abs((hue[rows, columns, None] / 256 - np.array(hues) + 0.5) % 1 - 0.5).argmin(1)
    counts = np.bincount(nearest, minlength=len(hues))
    x, y, xx, yy, xy = (
        np.bincount(nearest, each, len(hues)) / np.maximum(counts, 1)
        for each in (columns, rows, columns**2, rows**2, rows * columns)
    )
    wide, tall, skew = xx - x * x, yy - y * y, xy - x * y
    # A whole disc of radius r spreads r² / 4 each way, and fills pi r².
    round_ = (np.hypot(wide - tall, 2 * skew) < 0.3 * (wide + tall)) & (counts > 0.85 * 2 * np.pi * (wide + tall))
    return np.where((round_ & (counts > 6))[:, None], np.column_stack([x, y]), np.nan)


def triangulate(seen: Array, cameras: Sequence[Array]) -> Array:
    """(markers, 3) from their pixels (cameras, markers, 2), by least squares. A view that disagrees with the rest is
    dropped. NaN where fewer than two remain."""
    matrices, seen = np.array(cameras), np.array(seen, float)
    for _ in range(len(matrices) - 1):
        rows = np.nan_to_num(seen[..., None] * matrices[:, None, None, 2] - matrices[:, None, :2])
        rows = rows.transpose(1, 0, 2, 3).reshape(seen.shape[1], -1, 4)
        points = -(np.linalg.pinv(rows[..., :3]) @ rows[..., 3:])[..., 0]
        points[np.isfinite(seen[..., 0]).sum(0) < 2] = np.nan
        again = np.einsum("cij,mj->cmi", matrices[..., :3], points) + matrices[:, None, :, 3]
        errors = np.nan_to_num(np.linalg.norm(again[..., :2] / again[..., 2:] - seen, axis=2))
        if not (wrong := errors.max(0) > AGREED).any():
            break
        seen[errors.argmax(0)[wrong], wrong] = np.nan
    return np.where(wrong[:, None], np.nan, points)
