"""The seven descriptors of Toprak et al. (2018)."""

from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image
from scipy import fft, ndimage, signal

from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError, pick
from polysense.core.images import box_blur
from polysense.recognition.nao.exploration import Exploration

Descriptors = Mapping[str, Array]  # by property, (explorations, length)

VISUAL = ("visual_shape", "colour", "visual_texture")
KINAESTHETIC = ("haptic_shape", "weight")
ACOUSTIC = ("haptic_texture", "hardness")
PROPERTIES = (*VISUAL, *KINAESTHETIC, *ACOUSTIC)

FOREGROUND_THRESHOLD = 14  # grey levels by which a smoothed pixel must differ from the background, assumed
LBP_NEIGHBOURS = 24  # of a local binary pattern, which follows from the length of the paper's histogram
LBP_RADIUS = 3.0  # pixels, assumed: the paper gives only that length
STFT_FRAME = 1024  # samples, assumed
BAND_EDGES = np.unique(np.geomspace(10, 22_050, 32).astype(int))  # Hz, which in a one-second clip are bins too


def describe(exploration: Exploration, microphone: int = 0) -> dict[str, Array]:
    """Compute the paper's descriptors of one object.

    Args:
        exploration: Its measurements.
        microphone: The index of the one to use.

    Returns:
        By property: 7 Hu moments, 768 colour bins, 26 local binary patterns, 12 joint angles, 36 values for weight,
        and 22,050 spectral bins each for texture and hardness.
    """
    image = exploration.picture
    mask = segment_foreground(exploration.background, image)
    colours = image.reshape(-1, 3).take(np.flatnonzero(mask != 0), 0)
    red, green, blue = (np.bincount(channel, minlength=256).astype(np.float32) for channel in colours.T)
    grey = np.array(Image.fromarray(image).convert("L"))
    return {
        "visual_shape": compute_hu_moments(mask),
        "colour": np.concatenate([blue, green, red]) / max(blue.sum(), 1),
        "visual_texture": compute_lbp_histogram(grey, mask),
        "haptic_shape": exploration.enclosing,
        "weight": np.concatenate([exploration.commanded, exploration.reached, exploration.currents]),
        **describe_acoustics(exploration, microphone),
    }


def describe_acoustics(exploration: Exploration, microphone: int) -> dict[str, Array]:
    """Compute the two acoustic descriptors alone.

    Args:
        exploration: An object's measurements.
        microphone: The index of the one to use.

    Returns:
        The magnitude spectra of the slide and of the taps, as `haptic_texture` and `hardness`.
    """
    clips = np.array([exploration.slide[:, microphone], exploration.taps[:, microphone]])
    denoised = subtract_noise(clips, exploration.quiet[:, microphone])
    spectra = np.abs(fft.rfft(denoised))[:, : denoised.shape[1] // 2]
    return dict(zip(ACOUSTIC, spectra, strict=True))


def stacked(described: Iterable[Mapping[str, Array]]) -> dict[str, Array]:
    """Stack many explorations' descriptors, as the classifiers take them.

    Args:
        described: What `describe` gave for each.

    Returns:
        By property, (explorations, length).
    """
    rows = list(described)
    if not rows:
        raise InputError("there are no explorations to stack")
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def segment_foreground(background: Array, image: Array) -> Array:
    """Find the object by background subtraction.

    Args:
        background: (height, width, 3) uint8, without the object.
        image: The same view with it.

    Returns:
        (height, width) uint8 mask of the largest region that changed, with its holes filled. It is all 0 if none did.
    """
    if background.shape != image.shape:
        raise InputError(f"the background is {background.shape} and the image {image.shape}; they must match")
    size = image.shape[1] // 320 * 2 + 3  # pixels: odd, and growing with the resolution
    before = box_blur(background, size, size)
    after = box_blur(image, size, size)
    exceeds = np.maximum(before, after) - np.minimum(before, after) > FOREGROUND_THRESHOLD
    changed = exceeds[..., 0] | exceeds[..., 1] | exceeds[..., 2]
    mask = np.zeros(changed.shape, np.uint8)
    if not changed.any():
        return mask
    # Only the box round what changed is worked on, with room for it to dilate.
    rows = np.flatnonzero(changed.any(1))
    columns = np.flatnonzero(changed.any(0))
    box = np.s_[max(rows[0] - size, 0) : rows[-1] + size, max(columns[0] - size, 0) : columns[-1] + size]
    closed = ~_dilate(~_dilate(changed[box], size), size)
    opened = _dilate(~_dilate(~closed, size), size)
    mask[box] = _fill_largest_region(opened)
    return mask


def _dilate(mask: Array, size: int) -> Array:
    """Dilate by a square with an odd side. Shifting whole rows is many times as fast as SciPy's general filters."""
    mask = mask.copy()
    for view in (mask, mask.T):
        for _ in range(size // 2):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return mask


def _fill_largest_region(mask: Array) -> Array:
    """Keep the 8-connected region whose outline, through its pixels' centres, encloses most; and fill its holes."""
    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    filled = gaps != gaps[0, 0]
    regions, count = ndimage.label(filled, np.ones((3, 3)))
    if count <= 1:
        return filled[1:-1, 1:-1]
    # The square between four pixels' centres is inside an outline if all four are, and half inside if three are.
    corners = np.array([regions[:-1, :-1], regions[:-1, 1:], regions[1:, :-1], regions[1:, 1:]])
    shares = (np.count_nonzero(corners, axis=0) - 2).clip(0) / 2
    areas = np.bincount(corners.max(0).ravel(), shares.ravel())
    return regions[1:-1, 1:-1] == 1 + areas[1:].argmax()


def compute_hu_moments(mask: Array) -> Array:
    """Compute the moments of a shape that translation, scale and rotation do not change (Hu, 1962).

    Args:
        mask: (height, width), not zero inside the shape.

    Returns:
        (7,) the invariants, which are all 0 if the mask is empty.
    """
    rows, columns = np.divmod(np.flatnonzero(mask != 0), mask.shape[1])
    area = len(rows)
    if not area:
        return np.zeros(7)
    # Hu's polynomials are products of the complex moments c_pq, the normalised sums of z^p conj(z)^q (Flusser, 2000).
    z = (columns - columns.mean() + 1j * (rows - rows.mean())) / np.sqrt(area)
    squares = z * z
    c11 = np.vdot(z, z).real / area
    c20 = squares.mean()
    c30 = squares @ z / area
    c12 = np.vdot(squares, z) / area
    second_order = c20 * c12**2
    third_order = c30 * c12**3
    return np.array(
        [c11, abs(c20) ** 2, abs(c30) ** 2, abs(c12) ** 2, third_order.real, second_order.real, third_order.imag]
    )


def compute_lbp_histogram(grey: Array, mask: Array) -> Array:
    """Count rotation-invariant uniform local binary patterns (Ojala et al., 2002).

    Args:
        grey: (height, width) uint8.
        mask: (height, width), not zero at the pixels to count.

    Returns:
        (26,) the fraction of those pixels with each pattern. The last is for all patterns that are not uniform.
    """
    angles = 2 * np.pi * np.arange(LBP_NEIGHBOURS) / LBP_NEIGHBOURS
    offsets = np.round(LBP_RADIUS * np.column_stack([-np.sin(angles), np.cos(angles)]), 5)
    counts = _count_patterns(grey, mask, offsets)
    return counts / max(counts.sum(), 1)


@kernel
def _count_patterns(grey: Array, mask: Array, offsets: Array) -> Array:
    """The histogram, for neighbours at (row, column) `offsets`. scikit-image's takes twenty times as long.

    One neighbour at a time is compared along a whole row, so that the innermost loop vectorises.
    """
    neighbours = len(offsets)
    border = int(np.abs(offsets).max()) + 1
    width = max(grey.shape[1] - 2 * border, 0)
    counts = np.zeros(neighbours + 2)
    ones = np.empty(width, np.uint8)
    transitions = np.empty(width, np.uint8)
    previous_bits = np.empty(width, np.uint8)
    for y in range(border, len(grey) - border):
        columns = np.flatnonzero(mask[y, border : border + width])
        if not len(columns):
            continue
        first = border + columns[0]
        span = columns[-1] - columns[0] + 1
        centres = grey[y, first:]
        ones[:] = 0
        transitions[:] = 0
        for k in range(neighbours):
            row = int(np.floor(offsets[k, 0]))
            column = int(np.floor(offsets[k, 1]))
            row_fraction = np.float32(offsets[k, 0] - row)
            column_fraction = np.float32(offsets[k, 1] - column)
            above = grey[y + row, first + column :]
            below = grey[y + row + 1, first + column :]
            has_previous = np.uint8(k > 0)
            for x in range(span):
                # The neighbour less the centre, by bilinear interpolation.
                centre = np.float32(centres[x])
                top = (above[x] - centre) + column_fraction * (np.float32(above[x + 1]) - above[x])
                bottom = (below[x] - centre) + column_fraction * (np.float32(below[x + 1]) - below[x])
                bit = np.uint8(top + row_fraction * (bottom - top) > np.float32(-1e-4))
                ones[x] += bit
                transitions[x] += has_previous & (bit ^ previous_bits[x])
                previous_bits[x] = bit
        for x in columns - columns[0]:
            uniform = transitions[x] <= 2
            counts[ones[x] if uniform else neighbours + 1] += 1
    return counts


def subtract_noise(clips: Array, noise: Array) -> Array:
    """Denoise by spectral subtraction (Boll, 1979): take the noise's mean magnitude from each frame's spectrum.

    Args:
        clips: (..., samples) audio.
        noise: (samples,) or (..., samples) audio of the noise alone.

    Returns:
        The clips, denoised.
    """
    _, _, spectra = signal.stft(clips, nperseg=STFT_FRAME)
    _, _, noise_spectra = signal.stft(noise, nperseg=STFT_FRAME)
    noise_floor = np.abs(noise_spectra).mean(-1)
    gains = np.maximum(1 - noise_floor[..., None] / (np.abs(spectra) + 1e-30), 0)
    _, denoised = signal.istft(spectra * gains, nperseg=STFT_FRAME)
    return denoised[..., : clips.shape[-1]]


def compact(descriptors: Descriptors) -> dict[str, Array]:
    """Reduce each property to a few numbers, on scales where their errors are about Gaussian. Nothing is fitted.

    Args:
        descriptors: As `stacked` gives them.

    Returns:
        By property, (explorations, a shorter length).
    """
    reduced = {}
    for name, rows in descriptors.items():
        if name.startswith(ACOUSTIC):
            band_energies = np.add.reduceat(rows.astype(float) ** 2, BAND_EDGES[:-1], axis=1)
            reduced[name] = np.log(band_energies + 1e-6)
        elif name == "visual_shape":
            reduced[name] = np.log(np.abs(rows[:, :4]) + 1e-12)
        elif name == "colour":
            reduced[name] = _summarise_colour(rows)
        elif name == "visual_texture":
            reduced[name] = np.log(rows + 1e-3)
        else:
            reduced[name] = rows
    return reduced


def _summarise_colour(histograms: Array) -> Array:
    """The mean brightness, and differences of the channels' log quartiles, which brightness does not change."""
    cumulative = histograms.reshape(len(histograms), 3, 1, -1).cumsum(3)
    quartiles = (cumulative < np.array([[0.25], [0.5], [0.75]])).sum(3)
    levels = np.log(quartiles + 8.0)  # (explorations, channels, quartiles)
    medians = levels[..., 1]
    spreads = np.diff(levels).reshape(len(histograms), -1)
    return np.column_stack([np.diff(medians), medians.mean(1), spreads])


def select_properties(descriptors: Descriptors, names: Iterable[str]) -> dict[str, Array]:
    """Take some of the properties, and check them.

    Args:
        descriptors: As `stacked` gives them.
        names: The properties to take.

    Returns:
        By property, (explorations, length).

    Raises:
        InputError: If one is missing or not finite, or they differ in their numbers of rows.
    """
    if not isinstance(descriptors, Mapping):
        raise InputError("descriptors must map each property to its rows, as stacked() gives them")
    selected = {name: np.asarray(descriptors[pick("property", name, descriptors)]) for name in names}
    shapes = [rows.shape for rows in selected.values()]
    if len({shape[:-1] for shape in shapes}) != 1 or any(len(shape) != 2 for shape in shapes):
        raise InputError(f"each property needs a row for each sample, not shapes {shapes}")
    for name, rows in selected.items():
        if not np.isfinite(rows).all():
            raise InputError(f"{name} has values that are not finite")
    return selected
