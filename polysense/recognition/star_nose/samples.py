"""Samples of touch and smell. A sample is a few frames of one touch, in order, the first from before contact:

- `touch`: (samples, frames, digits, taxels), in kPa;
- `smell`: (samples, frames, sensors), as R/R0.

A dead taxel or gas sensor reads exactly zero throughout.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range

Samples = dict[str, Array]

FRAMES = 10  # in a sample
MIN_SPAN = 0.6  # the fraction of a recording that a sample covers at least, assumed
AXES = {"touch": ("samples", "frames", "digits", "taxels"), "smell": ("samples", "frames", "sensors")}


def check_samples(samples: Mapping[str, Array], senses: Iterable[str]) -> Samples:
    """Check the shapes and values of some senses.

    Args:
        samples: Arrays by sense.
        senses: Those that are needed.

    Returns:
        Those senses alone, as float32.

    Raises:
        InputError: If one is missing, has the wrong shape, or is not finite.
    """
    checked = {}
    for sense in senses:
        layout = f"({', '.join(AXES[sense])})"
        if not isinstance(samples, Mapping) or sense not in samples:
            raise InputError(f"samples must be a dict with {sense!r}, of shape {layout}")
        values = np.asarray(samples[sense], np.float32)
        if values.ndim != len(AXES[sense]) or values.shape[1] < 3 or not values.size:
            raise InputError(f"{sense} must have shape {layout}, with three frames or more, not {values.shape}")
        if not np.isfinite(values).all():
            raise InputError(f"{sense} holds NaN or infinity; give a dead sensor as zero")
        checked[sense] = values
    if len({values.shape[:2] for values in checked.values()}) > 1:
        raise InputError("touch and smell must have the same number of samples and of frames")
    return checked


def count_samples(samples: Samples) -> int:
    """Count the samples, of which every sense has as many.

    Args:
        samples: Arrays by sense.
    """
    return len(next(iter(samples.values())))


def draw_samples(recording: Mapping[str, Array], count: int, rng: np.random.Generator) -> Samples:
    """Draw samples from one touch.

    Each ends somewhere in the last part of the recording, and takes a frame from each tenth of what came before.

    Args:
        recording: By sense, (steps, ...) with a row for each step.
        count: The number of samples.
        rng: The source of randomness.

    Returns:
        By sense, (count, FRAMES, ...).
    """
    steps = min(map(len, recording.values()))
    ends = rng.uniform(MIN_SPAN, 1, (count, 1)) * steps
    progress = (np.arange(FRAMES) + rng.random((count, FRAMES))) / FRAMES
    frames = (progress * ends).astype(int)
    return {sense: values[frames] for sense, values in recording.items()}


def samples_of(episodes: Iterable[Any], count: int = 20, seed: int = 0) -> tuple[Samples, Array, Array]:
    """Draw training samples from a dataset.

    Args:
        episodes: A dataset, or some of its episodes. Each has `touch` and `smell` streams, and a label.
        count: Samples from each episode.
        seed: Of the frames that are drawn.

    Returns:
        The samples; (samples,) their labels; and (samples,) the index of each one's episode, as `fit` takes `groups`.
    """
    check_range("the count of samples", count, 1)
    rng = np.random.default_rng(seed)
    parts = []
    labels = []
    for episode in episodes:
        touch = episode["touch"]
        smell = episode["smell"]
        latest_smell = (np.searchsorted(smell.times, touch.times + 1e-9) - 1).clip(0)  # a zero-order hold
        parts.append(draw_samples({"touch": touch.values, "smell": smell.values[latest_smell]}, count, rng))
        labels.append(episode.label)
    if not parts:
        raise InputError("there are no episodes to take samples from")
    return concatenate_samples(parts), np.repeat(labels, count), np.repeat(np.arange(len(parts)), count)


def concatenate_samples(parts: list[Samples]) -> Samples:
    """Join sets of samples end to end.

    Args:
        parts: One or more, with the same senses and shapes.
    """
    return {sense: np.concatenate([part[sense] for part in parts]) for sense in parts[0]}


def select_samples(samples: Samples, rows: Array | slice) -> Samples:
    """Take the same samples of every sense.

    Args:
        samples: Arrays by sense.
        rows: Indices, a mask or a slice of the first axis.
    """
    return {sense: values[rows] for sense, values in samples.items()}


def find_feature_points(touch: Array) -> Array:
    """Find the three frames that Liu et al. call feature points.

    Args:
        touch: (samples, frames, digits, taxels), in kPa.

    Returns:
        (samples, 3) indices of the frames of least force before the load, of its steepest rise, and of greatest force.
    """
    force = touch.sum((2, 3))
    steepest = np.diff(force).argmax(1) + 1
    before_load = np.where(np.arange(force.shape[1]) < steepest[:, None], force, np.inf)
    return np.column_stack([before_load.argmin(1), steepest, force.argmax(1)])


def find_live_channels(values: Array) -> Array:
    """Find the taxels or gas sensors that work.

    Args:
        values: (samples, frames, ...) of one sense.

    Returns:
        (samples, ...) booleans.
    """
    return (values != 0).any(1)


def compute_gas_responses(smell: Array) -> Array:
    """Compute -ln(R/R0), which grows with the concentration. A dead sensor gives zero.

    Args:
        smell: (samples, frames, sensors), as R/R0.

    Returns:
        Responses of the same shape.
    """
    return -np.log(smell.clip(1e-3)) * find_live_channels(smell)[:, None]
