"""Multi-view geometry with calibrated cameras: an object's visual hull, and the positions of markers.

A camera is its 3 x 4 projection matrix, K [R t] (the capsule paper's Eq. 1), and its images are undistorted RGB.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError, PolysenseError
from polysense.core.images import compute_saturation

# All are assumed.
CHROMA_KEY_DISTANCE = 0.07  # in L1, between chromaticities: a pixel this far from the screen's is foreground
MIN_BRIGHTNESS = 40  # grey levels, below which a pixel shows nothing
COARSE_RESOLUTION = 48  # voxels along each side of the whole space
FINE_RESOLUTION = 64  # voxels along each side of the object's bounding box
MIN_MARKER_SATURATION = 0.8
MIN_MARKER_PIXELS = 7
MAX_MARKER_ANISOTROPY = 0.3  # the difference of a blob's principal variances, over their sum
MIN_MARKER_FILL = 0.85  # of the area of a disc with the same variances
MAX_REPROJECTION_ERROR = 2.0  # pixels


class Carving(NamedTuple):
    """A visual hull, in the world's frame.

    Attributes:
        centre: (3,) the centroid of its volume, in m.
        size: (3,) the sides of its axis-aligned bounding box, in m.
        volume: In m³.
        points: (voxels, 3) the centres of the voxels that remain, in m.
    """

    centre: Array
    size: Array
    volume: float
    points: Array


def extract_silhouette(image: Array) -> Array | None:
    """Chroma-key an image against the screen, whose colour is the median along its border. Shade makes no difference.

    Args:
        image: (height, width, 3) uint8 RGB.

    Returns:
        (height, width) uint8, 1 where it is not the screen. Black parts are 1 too, since they may hide anything. An
        image that is mostly black gives None.
    """
    colours = image.astype(np.float32)
    channel_sum = np.ones(3, np.float32)
    brightness = colours @ channel_sum
    if np.median(brightness[::8, ::8]) < MIN_BRIGHTNESS:
        return None
    chromaticity = colours / (brightness + 1)[..., None]
    border = np.concatenate([chromaticity[0], chromaticity[-1], chromaticity[:, 0], chromaticity[:, -1]])
    lit = border.sum(1) > 0.95
    screen = np.median(border[lit], 0)
    foreground = (np.abs(chromaticity - screen) @ channel_sum > CHROMA_KEY_DISTANCE) | (brightness < MIN_BRIGHTNESS)
    # A 3 x 3 median filter, which on a mask is a majority vote.
    padded = np.pad(foreground.astype(np.uint8), 1, "edge")
    column_votes = padded[:-2] + padded[1:-1] + padded[2:]
    votes = column_votes[:, :-2] + column_votes[:, 1:-1] + column_votes[:, 2:]
    return (votes >= 5).astype(np.uint8)


def carve(pictures: Sequence[Array], cameras: Sequence[Array], low: Sequence[float], high: Sequence[float]) -> Carving:
    """Find the visual hull of the largest object in a box, by voxel carving.

    Args:
        pictures: A (height, width, 3) uint8 RGB image from each camera, against a plain screen.
        cameras: Their (3, 4) projection matrices.
        low: The box's lowest corner, which is on the table, in m.
        high: Its opposite corner, in m.

    Returns:
        The largest connected part of the hull.

    Raises:
        PolysenseError: If fewer than three cameras see, or they see no object.
    """
    from scipy import ndimage

    if len(pictures) != len(cameras):
        raise InputError(f"there are {len(pictures)} images for {len(cameras)} cameras")
    silhouettes = map(extract_silhouette, pictures)
    views = [(mask, camera) for mask, camera in zip(silhouettes, cameras, strict=True) if mask is not None]
    if len(views) < 3:
        raise PolysenseError(f"carving needs three cameras that see, and only {len(views)} do")
    lower, upper = np.array([low, high], float)
    for resolution in (COARSE_RESOLUTION, FINE_RESOLUTION):
        voxel_size = (upper - lower) / resolution
        occupied = np.ones((resolution,) * 3, bool)
        for mask, camera in views:
            _carve_view(mask, camera, lower + voxel_size / 2, voxel_size, occupied)
        components, count = ndimage.label(occupied)
        if not count:
            raise PolysenseError("the cameras see nothing that differs in colour from the screen")
        largest = np.bincount(components[occupied]).argmax()
        points = lower + voxel_size * (np.argwhere(components == largest) + 0.5)
        lower, upper = np.clip([points.min(0) - 2 * voxel_size, points.max(0) + 2 * voxel_size], low, high)
    size = np.ptp(points, axis=0) + voxel_size
    return Carving(points.mean(0), size, float(len(points) * voxel_size.prod()), points)


@kernel
def _carve_view(mask: Array, camera: Array, first_centre: Array, voxel_size: Array, occupied: Array) -> None:
    """Clear the voxels that project outside the silhouette. Those that the camera cannot see are kept."""
    for i, j, k in np.ndindex(occupied.shape):
        if not occupied[i, j, k]:
            continue
        x = first_centre[0] + i * voxel_size[0]
        y = first_centre[1] + j * voxel_size[1]
        z = first_centre[2] + k * voxel_size[2]
        depth = camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z + camera[2, 3]
        u = (camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z + camera[0, 3]) / depth
        v = (camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z + camera[1, 3]) / depth
        if depth > 0 and 0 <= u < mask.shape[1] - 1 and 0 <= v < mask.shape[0] - 1:
            # Bilinear interpolation.
            column = int(u)
            row = int(v)
            du = u % 1
            dv = v % 1
            top = mask[row, column] * (1 - du) + mask[row, column + 1] * du
            bottom = mask[row + 1, column] * (1 - du) + mask[row + 1, column + 1] * du
            occupied[i, j, k] = top * (1 - dv) + bottom * dv > 0.5


def spots(picture: Array, hues: Sequence[float]) -> Array:
    """Detect coloured spherical markers, as the centroids of their blobs.

    Args:
        picture: (height, width, 3) uint8 RGB.
        hues: Of each marker, from 0 to 1 round the colour wheel.

    Returns:
        (markers, 2) pixel coordinates (column, row). NaN for a marker that is occluded, even partly.
    """
    rows, columns = _find_vivid_pixels(picture)
    hue_errors = (_compute_hues(picture[rows, columns])[:, None] - np.array(hues) + 0.5) % 1 - 0.5
    markers = np.abs(hue_errors).argmin(1)
    areas = np.bincount(markers, minlength=len(hues))

    def average(values: Array) -> Array:
        return np.bincount(markers, values, len(hues)) / np.maximum(areas, 1)

    x = average(columns)
    y = average(rows)
    variance_x = average(columns**2) - x * x
    variance_y = average(rows**2) - y * y
    covariance = average(rows * columns) - x * y
    total_variance = variance_x + variance_y
    circular = np.hypot(variance_x - variance_y, 2 * covariance) < MAX_MARKER_ANISOTROPY * total_variance
    # A whole disc of radius r has a variance of r² / 4 along each axis, and an area of pi r².
    filled = areas > MIN_MARKER_FILL * 2 * np.pi * total_variance
    visible = circular & filled & (areas >= MIN_MARKER_PIXELS)
    return np.where(visible[:, None], np.column_stack([x, y]), np.nan)


def _find_vivid_pixels(image: Array) -> tuple[Array, Array]:
    """Return the rows and the columns of the pixels that are bright and saturated enough to be a marker's."""
    red, green, blue = np.ascontiguousarray(image.reshape(-1, 3).T)
    brightest = np.maximum(np.maximum(red, green), blue)
    darkest = np.minimum(np.minimum(red, green), blue)
    # Few pixels are even half saturated, and only those are worth a division.
    candidates = np.flatnonzero((darkest < brightest // 2) & (brightest > MIN_BRIGHTNESS))
    rows, columns = np.divmod(candidates, image.shape[1])
    vivid = compute_saturation(image[rows, columns]) > 255 * MIN_MARKER_SATURATION
    return rows[vivid], columns[vivid]


def _compute_hues(colours: Array) -> Array:
    """Return the H of HSV, in turns and to 8 bits, of (n, 3) RGB colours that are not grey."""
    red, green, blue = colours.T.astype(float)
    brightest = np.maximum(np.maximum(red, green), blue)
    spread = brightest - np.minimum(np.minimum(red, green), blue)
    sixths = np.select(
        [brightest == red, brightest == green],
        [(green - blue) / spread, 2 + (blue - red) / spread],
        4 + (red - green) / spread,
    )
    return np.rint(sixths / 6 * 256) / 256


def triangulate(seen: Array, cameras: Sequence[Array]) -> Array:
    """Locate markers by linear least squares (DLT). A view that disagrees with the rest is dropped.

    Args:
        seen: (cameras, markers, 2) pixel coordinates, with NaN where a camera did not see a marker.
        cameras: Their (3, 4) projection matrices.

    Returns:
        (markers, 3) positions in m. NaN where fewer than two views agree.
    """
    projections = np.array(cameras)
    pixels = np.array(seen, float)
    for _ in range(len(projections) - 1):
        # Each view gives u P[2] - P[0] = 0 and v P[2] - P[1] = 0. One that is missing gives rows of zeros.
        equations = np.nan_to_num(pixels[..., None] * projections[:, None, None, 2] - projections[:, None, :2])
        equations = equations.transpose(1, 0, 2, 3).reshape(pixels.shape[1], -1, 4)
        points = -(np.linalg.pinv(equations[..., :3]) @ equations[..., 3:])[..., 0]
        points[np.isfinite(pixels[..., 0]).sum(0) < 2] = np.nan

        reprojected = np.einsum("cij,mj->cmi", projections[..., :3], points) + projections[:, None, :, 3]
        errors = np.nan_to_num(np.linalg.norm(reprojected[..., :2] / reprojected[..., 2:] - pixels, axis=2))
        inconsistent = errors.max(0) > MAX_REPROJECTION_ERROR
        if not inconsistent.any():
            break
        worst_views = errors.argmax(0)[inconsistent]
        pixels[worst_views, inconsistent] = np.nan
    return np.where(inconsistent[:, None], np.nan, points)
