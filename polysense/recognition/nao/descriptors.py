"""The seven descriptors of Toprak et al. (2018)."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import fft, signal

from polysense.core.arrays import Array, kernel
from polysense.core.errors import InputError, pick
from polysense.recognition.nao.exploration import Exploration

Descriptors = Mapping[str, Array]  # by property: a row for each exploration
VISUAL, KINAESTHETIC = ("visual_shape", "colour", "visual_texture"), ("haptic_shape", "weight")
ACOUSTIC = ("haptic_texture", "hardness")
PROPERTIES = (*VISUAL, *KINAESTHETIC, *ACOUSTIC)
CHANGED = 14  # grey levels by which a smoothed pixel must differ from the background
NEIGHBOURS, RADIUS = 24, 3.0  # of a binary pattern; the paper gives only the histogram's length
FRAME = 1024  # samples
BANDS = np.unique(np.geomspace(10, 22_050, 32).astype(int))  # Hz, which in a one-second clip are bins too


def describe(exploration: Exploration, microphone: int = 0) -> dict[str, Array]:
    """By property: 7 Hu moments, 768 colour bins, 26 binary patterns, 12 angles, 36 weight values, and 22,050 spectral
    bins each for texture and hardness."""
    import cv2

    seen = exploration
    mask = segment_foreground(seen.background, seen.picture)
    colours = [cv2.calcHist([seen.picture], [channel], mask, [256], [0, 256]).ravel() for channel in (2, 1, 0)]
    return {
        "visual_shape": cv2.HuMoments(cv2.moments(mask, True)).ravel(),
        "colour": np.concatenate(colours) / max(colours[0].sum(), 1),
        "visual_texture": compute_lbp_histogram(cv2.cvtColor(seen.picture, cv2.COLOR_RGB2GRAY), mask),
        "haptic_shape": seen.enclosing,
        "weight": np.concatenate([seen.commanded, seen.reached, seen.currents]),
        **describe_acoustics(seen, microphone),
    }


def describe_acoustics(exploration: Exploration, microphone: int) -> dict[str, Array]:
    """The two acoustic descriptors alone."""
    clips = np.array([exploration.slide[:, microphone], exploration.taps[:, microphone]])
    clean = subtract_noise(clips, exploration.quiet[:, microphone])
    return dict(zip(ACOUSTIC, np.abs(fft.rfft(clean))[:, : clean.shape[1] // 2], strict=True))


def stacked(described: Iterable[Mapping[str, Array]]) -> dict[str, Array]:
    """Many explorations' descriptors, as recognisers take them."""
    rows = list(described)
    if not rows:
        raise InputError("there are no explorations to stack")
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def segment_foreground(background: Array, picture: Array) -> Array:
    """A uint8 mask of the largest patch that has changed, with its holes filled. It is empty if nothing has."""
    import cv2

    if background.shape != picture.shape:
        raise InputError(f"the background is {background.shape} and the picture {picture.shape}; they must match")
    size = picture.shape[1] // 320 * 2 + 3
    red, green, blue = cv2.split(cv2.absdiff(*(cv2.blur(each, (size, size)) for each in (background, picture))))
    changed = cv2.threshold(cv2.max(cv2.max(red, green), blue), CHANGED, 1, cv2.THRESH_BINARY)[1]
    for step in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
        changed = cv2.morphologyEx(changed, step, np.ones((size, size), np.uint8))
    outlines = cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros_like(changed), sorted(outlines, key=cv2.contourArea)[-1:], -1, 1, cv2.FILLED)


def compute_lbp_histogram(grey: Array, mask: Array) -> Array:
    """The share of the mask's pixels with each rotation-invariant uniform pattern (Ojala et al., 2002)."""
    turns = 2 * np.pi * np.arange(NEIGHBOURS) / NEIGHBOURS
    counts = _count_patterns(grey, mask, np.round(RADIUS * np.column_stack([-np.sin(turns), np.cos(turns)]), 5))
    return counts / max(counts.sum(), 1)


@kernel
def _count_patterns(grey: Array, mask: Array, offsets: Array) -> Array:
    """scikit-image's takes twenty times as long."""
    count, edge = len(offsets), int(np.abs(offsets).max()) + 1
    counts, width = np.zeros(count + 2), max(grey.shape[1] - 2 * edge, 0)
    ones, flips, last = np.empty(width, np.uint8), np.empty(width, np.uint8), np.empty(width, np.uint8)
    for y in range(edge, len(grey) - edge):
        columns = np.flatnonzero(mask[y, edge : edge + width])
        if not len(columns):
            continue
        first, span = edge + columns[0], columns[-1] - columns[0] + 1
        ones[:], flips[:], middle = 0, 0, grey[y, first:]
        for k in range(count):
            up, left = int(np.floor(offsets[k, 0])), int(np.floor(offsets[k, 1]))
            down, right = np.float32(offsets[k, 0] - up), np.float32(offsets[k, 1] - left)
            above, below, later = grey[y + up, first + left :], grey[y + up + 1, first + left :], np.uint8(k > 0)
            for x in range(span):
                centre = np.float32(middle[x])
                top = (above[x] - centre) + right * (np.float32(above[x + 1]) - above[x])
                bottom = (below[x] - centre) + right * (np.float32(below[x + 1]) - below[x])
                bit = np.uint8(top + down * (bottom - top) > np.float32(-1e-4))
                ones[x] += bit
                flips[x] += later & (bit ^ last[x])
                last[x] = bit
        for x in columns - columns[0]:
            counts[ones[x] if flips[x] <= 2 else count + 1] += 1
    return counts


def subtract_noise(clips: Array, noise: Array) -> Array:
    """Spectral subtraction (Boll, 1979): the noise's mean magnitude is taken from each frame of (..., samples)."""
    frames, floor = signal.stft(clips, nperseg=FRAME)[2], np.abs(signal.stft(noise, nperseg=FRAME)[2]).mean(-1)
    kept = np.maximum(1 - floor[..., None] / (np.abs(frames) + 1e-30), 0)
    return signal.istft(frames * kept, nperseg=FRAME)[1][..., : clips.shape[-1]]


def compact(descriptors: Descriptors) -> dict[str, Array]:
    """The same properties in a few numbers each, on scales where their errors are about Gaussian. Nothing is fitted."""
    found = {}
    for name, rows in descriptors.items():
        if name.startswith(ACOUSTIC):
            found[name] = np.log(np.add.reduceat(rows.astype(float) ** 2, BANDS[:-1], axis=1) + 1e-6)
        elif name == "visual_shape":
            found[name] = np.log(np.abs(rows[:, :4]) + 1e-12)
        elif name == "colour":
            # Each channel's quartiles, and their differences, which brightness does not change.
            shares = rows.reshape(len(rows), 3, 1, -1).cumsum(3)
            levels = np.log((shares < np.array([[0.25], [0.5], [0.75]])).sum(3) + 8.0)
            found[name] = np.column_stack(
                [np.diff(levels[..., 1]), levels[..., 1].mean(1), np.diff(levels).reshape(len(rows), -1)]
            )
        else:
            found[name] = np.log(rows + 1e-3) if name == "visual_texture" else rows
    return found


def select_properties(descriptors: Descriptors, names: Iterable[str]) -> dict[str, Array]:
    """Some of the properties, checked."""
    if not isinstance(descriptors, Mapping):
        raise InputError("descriptors must map each property to its rows, as stacked() gives them")
    found = {name: np.asarray(descriptors[pick("property", name, descriptors)]) for name in names}
    if len({rows.shape[:-1] for rows in found.values()}) != 1 or any(rows.ndim != 2 for rows in found.values()):
        raise InputError(
            f"each property needs a row for each sample, not shapes {[each.shape for each in found.values()]}"
        )
    if bad := [name for name, rows in found.items() if not np.isfinite(rows).all()]:
        raise InputError(f"{bad[0]} has values that are not finite")
    return found
