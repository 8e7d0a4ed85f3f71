"""Reading tactile images, whose grey levels are pressures: contact patches, forces and stiffness.

The processing is the capsule paper's, and so are the numbers of the equations. An image is (rows, columns) of taxels.
"""

from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.images import box_blur, filter_separable, remap
from polysense.core.signals.colour_maps import pseudo_colour as pseudo_colour  # exported with `Prints`
from polysense.core.streams import StreamSpec

SMOOTHING_LENGTH = 3e-4  # m, assumed: the scale below which a pressure distribution is taken to be noise
CONTACT_THRESHOLD = 0.7  # kPa, assumed
PA_PER_KPA = 1000
_SECOND_DIFFERENCE = np.array([1, -2, 1])
_IDENTITY = np.array([1])


class Contact(NamedTuple):
    """A contact patch.

    Attributes:
        inside: (rows, columns) booleans: the taxels that are in contact.
        area: In m².
        force: The normal force, in N.
    """

    inside: Array
    area: float
    force: float


def stiffness(travel: Array, forces: Array) -> float:
    """Estimate an object's stiffness from a squeeze: Eq. 9, (dF/dt) / v, by least squares.

    Args:
        travel: (samples,) how far the pads really went, in m. A servo that gives way moves slower than it is told to.
        forces: (samples,) in N.

    Returns:
        The stiffness, in N/m.
    """
    if len(travel) != len(forces) or len(travel) < 3:
        raise InputError("stiffness needs at least three samples, each with its travel and its force")
    # Travel is the smaller and noisier of the two on something hard, so it is the one that is regressed.
    compliance = np.polyfit(forces, travel, 1)[0]
    return float(1 / max(compliance, 1e-9))


class Prints:
    """Reads the tactile images (pressure distributions) of one stream.

    Args:
        spec: The stream's, which gives the pressure of a grey level and the pitch of the taxels.
    """

    def __init__(self, spec: StreamSpec) -> None:
        if len(spec.pitch) != 2:
            raise InputError(f"{spec.name} is not a stream of skin images")
        self.spec = spec
        self._pitch = np.array(spec.pitch)  # m between rows, and between columns
        self._taxel_area = self._pitch.prod()  # m²

    def pressure(self, grey: Array) -> Array:
        """Convert grey levels to pressures.

        Args:
            grey: Any number of images.

        Returns:
            float32 kPa, of the same shape.
        """
        return (grey.astype(np.float32) - np.float32(self.spec.zero)) * np.float32(self.spec.scale)

    def forces(self, grey: Array) -> Array:
        """Integrate pressure over every taxel. Noise cancels, and it is quick.

        Args:
            grey: (..., rows, columns) images.

        Returns:
            (...) normal forces, in N.
        """
        rows, columns = grey.shape[-2:]
        # Down the columns first, in the narrowest type that holds their sums, which is several times as fast.
        column_type = np.uint32 if grey.dtype in (np.uint8, np.uint16) else float
        totals = grey.sum(-2, dtype=column_type).sum(-1, dtype=float)
        newtons_per_level = PA_PER_KPA * self.spec.scale * self._taxel_area
        return (totals - self.spec.zero * rows * columns) * newtons_per_level

    def centres(self, grey: Array) -> Array:
        """Locate the centre of pressure along the rows.

        Args:
            grey: (..., rows, columns) images.

        Returns:
            (...) distances from the edge of the first row, in m.
        """
        row_loads = self.pressure(grey).sum(-1)
        row_loads *= row_loads > 0.1 * row_loads.max(-1, keepdims=True)  # the rest is noise
        row_centres = np.arange(grey.shape[-2]) + 0.5
        return row_loads @ row_centres / (row_loads.sum(-1) + 1e-9) * self._pitch[0]

    def sharpened(self, grey: Array) -> Array:
        """Subtract the Laplacian, after just enough smoothing to keep the noise from growing.

        Args:
            grey: One (rows, columns) image.

        Returns:
            (rows, columns) kPa.
        """
        return self._sharpen(self._smooth(grey))

    def contact(self, grey: Array) -> Contact:
        """Segment the contact patch. Its force is pressure times area, summed within its edge (Eq. 8).

        Args:
            grey: One (rows, columns) image.

        Returns:
            The patch.
        """
        smooth = self._smooth(grey)
        inside = (self._sharpen(smooth) > CONTACT_THRESHOLD) & (smooth > CONTACT_THRESHOLD)
        force = self.pressure(grey)[inside].sum() * PA_PER_KPA * self._taxel_area
        return Contact(inside, float(inside.sum() * self._taxel_area), float(force))

    def edges(self, grey: Array) -> Array:
        """Find the boundary of the contact patch.

        Args:
            grey: One (rows, columns) image.

        Returns:
            (rows, columns) booleans.
        """
        from scipy import ndimage

        inside = self.contact(grey).inside
        kernel_shape = 2 * np.ceil(0.4 * self._pitch.max() / self._pitch).astype(int) + 1  # about square, in metres
        return inside & ~ndimage.binary_erosion(inside, np.ones(kernel_shape, bool), border_value=1)

    def window(self, grey: Array, size: int = 32, side: float = 0.022) -> Array:
        """Resample a square about the centre of pressure. Its pixels are square, so it can be rotated.

        Args:
            grey: One (rows, columns) image.
            size: Pixels along the square's side.
            side: The length of that side, in m.

        Returns:
            (size, size) kPa.
        """
        loads = np.maximum(self._smooth(grey) - CONTACT_THRESHOLD, 0) + 1e-12
        rows, columns = grey.shape
        centre = np.array([loads.sum(1) @ np.arange(rows), loads.sum(0) @ np.arange(columns)]) / loads.sum()
        taxels_per_pixel = side / size / self._pitch
        down, across = taxels_per_pixel
        # The antialiasing box is odd, so that it shifts nothing. Beyond the skin's edges there is no pressure.
        margin_rows = int(down) // 2
        margin_columns = int(across) // 2
        padded = np.pad(self.pressure(grey), [(margin_rows, margin_rows), (margin_columns, margin_columns)])
        blurred = box_blur(padded, 2 * margin_columns + 1, 2 * margin_rows + 1)
        pressure = blurred[margin_rows : margin_rows + rows, margin_columns : margin_columns + columns]
        offsets = np.arange(size) - (size - 1) / 2
        points = np.meshgrid(centre[1] + across * offsets, centre[0] + down * offsets)
        return remap(pressure, np.stack(points, axis=-1))

    def _smooth(self, grey: Array) -> Array:
        down, across = SMOOTHING_LENGTH / self._pitch
        return filter_separable(self.pressure(grey), _sample_gaussian(down), _sample_gaussian(across))

    def _sharpen(self, smooth: Array) -> Array:
        down, across = (SMOOTHING_LENGTH / self._pitch) ** 2
        laplacian = filter_separable(smooth, down * _SECOND_DIFFERENCE, _IDENTITY)
        laplacian += filter_separable(smooth, _IDENTITY, across * _SECOND_DIFFERENCE)
        return smooth - laplacian


def _sample_gaussian(sigma: float) -> Array:
    """Return weights that sum to 1, out to about four standard deviations `sigma`, which is in taxels."""
    radius = round(8 * sigma + 1) // 2
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return weights / weights.sum()
