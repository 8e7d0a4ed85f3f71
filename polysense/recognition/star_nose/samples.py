"""A sample is a few frames of one touch, in order, the first from before contact:

- `touch`: (samples, frames, digits, cells), in kPa;
- `smell`: (samples, frames, sensors), as R/R0.

A dead cell or sensor reads exactly zero throughout.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range

FRAMES = 10
SHORTEST = 0.6  # share of a recording that a sample spans at least
AXES = {"touch": "(samples, frames, digits, cells)", "smell": "(samples, frames, sensors)"}
Samples = dict[str, Array]


def checked(samples: Mapping[str, Array], senses: Iterable[str]) -> Samples:
    """The senses asked for, as float32."""
    found = {}
    for sense in senses:
        if not isinstance(samples, Mapping) or sense not in samples:
            raise InputError(f"samples must be a dict with {sense!r}, of shape {AXES[sense]}")
        found[sense] = values = np.asarray(samples[sense], np.float32)
        if values.ndim != AXES[sense].count(",") + 1 or values.shape[1] < 3 or not values.size:
            raise InputError(f"{sense} must have shape {AXES[sense]}, with three frames or more, not {values.shape}")
        if not np.isfinite(values).all():
            raise InputError(f"{sense} holds NaN or infinity; give a dead sensor as zero")
    if len({values.shape[:2] for values in found.values()}) > 1:
        raise InputError("touch and smell must have the same number of samples and of frames")
    return found


def draw_samples(recording: Mapping[str, Array], count: int, rng: np.random.Generator) -> Samples:
    """Samples from streams that have a row for each step. Each ends somewhere in the last part of the recording,
    and takes a frame from each tenth of what came before."""
    steps = min(map(len, recording.values()))
    ends = rng.uniform(SHORTEST, 1, (count, 1)) * steps
    chosen = ((np.arange(FRAMES) + rng.random((count, FRAMES))) / FRAMES * ends).astype(int)
    return {sense: values[chosen] for sense, values in recording.items()}


def samples_of(episodes: Iterable[Any], count: int = 20, seed: int = 0) -> tuple[Samples, Array, Array]:
    """`count` samples from each of a dataset's episodes; their labels; and the number of each one's episode."""
    check_range("the count of samples", count, 1)
    rng, parts, labels = np.random.default_rng(seed), [], []
    for episode in episodes:
        touch, smell = episode["touch"], episode["smell"]
        held = (np.searchsorted(smell.times, touch.times + 1e-9) - 1).clip(0)
        parts.append(draw_samples({"touch": touch.values, "smell": smell.values[held]}, count, rng))
        labels.append(episode.label)
    if not parts:
        raise InputError("there are no episodes to take samples from")
    return concatenate_samples(parts), np.repeat(labels, count), np.repeat(np.arange(len(parts)), count)


def concatenate_samples(parts: list[Samples]) -> Samples:
    return {sense: np.concatenate([part[sense] for part in parts]) for sense in parts[0]}


def select_samples(samples: Samples, chosen: Array | slice) -> Samples:
    return {sense: values[chosen] for sense, values in samples.items()}


def find_feature_points(touch: Array) -> Array:
    """(samples, 3): the frames of least force before the load, of its steepest rise, and of greatest force."""
    force = touch.sum((2, 3))
    steepest = np.diff(force).argmax(1) + 1
    before = np.where(np.arange(force.shape[1]) < steepest[:, None], force, np.inf)
    return np.column_stack([before.argmin(1), steepest, force.argmax(1)])


def alive(values: Array) -> Array:
    """Whether each cell or sensor of each sample works."""
    return (values != 0).any(1)


def compute_gas_responses(smell: Array) -> Array:
    """-ln(R/R0), which grows with the gas. A dead sensor gives none."""
    return -np.log(smell.clip(1e-3)) * alive(smell)[:, None]
