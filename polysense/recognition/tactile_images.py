"""Grey pictures from a skin: the capsule paper's processing, and Eqs. 8 and 9. Pictures are (rows, columns)."""

from typing import NamedTuple

import cv2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.signals.colour_maps import pseudo_colour as pseudo_colour  # exported with `Prints`
from polysense.core.streams import StreamSpec

SMOOTHING = 3e-4  # m: the scale below which a print is taken to be noise
PRESSED = 0.7  # kPa


class Contact(NamedTuple):
    inside: Array  # which pixels are pressed
    area: float  # m²
    force: float  # N


def stiffness(travel: Array, forces: Array) -> float:
    """N/m: Eq. 9, (dF/dt) / v, by least squares. `travel` is how far the pads really went at each sample, since a
    servo that gives way moves slower than it is told to."""
    if len(travel) != len(forces) or len(travel) < 3:
        raise InputError("stiffness needs at least three samples, each with its travel and its force")
    # Travel is the smaller and noisier of the two on something hard, so it is the one that is fitted.
    return float(1 / max(np.polyfit(forces, travel, 1)[0], 1e-9))


class Prints:
    """Reads the pictures of one stream, whose spec says what a grey level and a pixel are."""

    def __init__(self, spec: StreamSpec) -> None:
        if len(spec.pitch) != 2:
            raise InputError(f"{spec.name} is not a stream of skin images")
        self.spec, self._pitch = spec, np.array(spec.pitch)

    def pressure(self, grey: Array) -> Array:
        """kPa, for any number of pictures."""
        return (grey.astype(np.float32) - np.float32(self.spec.zero)) * np.float32(self.spec.scale)

    def forces(self, grey: Array) -> Array:
        """Newtons on each of (..., rows, columns), from every pixel. Noise cancels, and it is quick."""
        totals = np.reshape([cv2.sumElems(each)[0] for each in grey.reshape(-1, *grey.shape[-2:])], grey.shape[:-2])
        return (totals - self.spec.zero * grey.shape[-2] * grey.shape[-1]) * (
            1000 * self.spec.scale * self._pitch.prod()
        )

    def centres(self, grey: Array) -> Array:
        """Metres from the first row's edge to each picture's centre of pressure."""
        rows = self.pressure(grey).sum(-1)
        rows *= rows > 0.1 * rows.max(-1, keepdims=True)
        return rows @ (np.arange(grey.shape[-2]) + 0.5) / (rows.sum(-1) + 1e-9) * self._pitch[0]

    def _smooth(self, grey: Array) -> Array:
        down, across = SMOOTHING / self._pitch
        return cv2.GaussianBlur(self.pressure(grey), (0, 0), sigmaX=across, sigmaY=down)

    def sharpened(self, grey: Array) -> Array:
        """kPa, less its Laplacian, after just enough smoothing to keep the noise from growing."""
        smooth, weights = self._smooth(grey), (SMOOTHING / self._pitch) ** 2
        return smooth - sum(
            weight * cv2.Sobel(smooth, -1, *order, ksize=1)
            for weight, order in zip(weights, ((0, 2), (2, 0)), strict=True)
        )

    def contact(self, grey: Array) -> Contact:
        """Eq. 8: force is pressure times area, summed within the print's edge."""
        inside, pixel = (self.sharpened(grey) > PRESSED) & (self._smooth(grey) > PRESSED), self._pitch.prod()
        return Contact(inside, float(inside.sum() * pixel), float(self.pressure(grey)[inside].sum() * 1000 * pixel))

    def edges(self, grey: Array) -> Array:
        """Which pixels lie on the rim of the contact."""
        inside = self.contact(grey).inside.astype(np.uint8)
        reach = 2 * np.ceil(0.4 * self._pitch.max() / self._pitch).astype(int) + 1
        return inside > cv2.erode(inside, np.ones(reach, np.uint8))

    def window(self, grey: Array, size: int = 32, side: float = 0.022) -> Array:
        """kPa in a square of `side` metres about the centre of pressure. Its pixels are square, so it can be turned."""
        pressure = self.pressure(grey)
        weights = np.maximum(self._smooth(grey) - PRESSED, 0) + 1e-12
        middle = np.array([weights.sum(1 - k) @ np.arange(grey.shape[k]) for k in (0, 1)]) / weights.sum()
        zoom = side / size / self._pitch  # pixels of the skin in one of the window's
        pressure = cv2.blur(pressure, tuple(int(each) | 1 for each in zoom[::-1]), borderType=cv2.BORDER_CONSTANT)
        (top, left), flags = middle - zoom * (size - 1) / 2, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pressure, np.array([[zoom[1], 0, left], [0, zoom[0], top]]), (size, size), flags=flags)
