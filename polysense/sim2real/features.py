"""What is compared between simulated and real streams: a few numbers for each window, in families that each point to
a cause. A picture is one window, whose rows stand for time."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array

WINDOWS, LONGEST, BANDS, MOST_CHANNELS = 16, 256, 6, 128
FAMILIES = {
    "level": ("median", "lowest", "highest"),
    "size": ("usual swing", "largest swing", "difference between channels"),
    "noise": ("noise",),
    "spectrum": tuple(f"share of power in band {i + 1} of {BANDS}" for i in range(BANDS)),
    "timing": ("jitter", "invalid share"),
}
NAMES = [name for names in FAMILIES.values() for name in names]
LOGARITHMIC = (*FAMILIES["size"], "noise", *FAMILIES["spectrum"])
ADVICE = {
    "level": "the offset, the unit or the baseline",
    "size": "the gain, or how hard, loud or strong what happens is",
    "noise": "the transducer's noise",
    "spectrum": "lag, damping, or how fast things happen",
    "timing": "the device's jitter and dropouts, which the delay and dropout faults imitate",
}


class Run(NamedTuple):
    """One recording of one stream."""

    values: Array  # (samples, channels), or pictures
    intervals: Array
    invalid: float
    label: str
    group: Any  # recordings of one real thing share it


def is_picture(values: Array) -> bool:
    return values.ndim > 2


def run_of(episode: Any, stream: str, rate: float | None) -> Run:
    """At `rate` samples a second, if that is much slower than its own. Samples are picked, so noise keeps its size."""
    recording, meta = episode[stream], episode.meta
    times, spec = recording.times, recording.spec
    if np.prod(spec.shape) > 8 * MOST_CHANNELS:
        values = recording.part(slice(None, None, len(times) // WINDOWS + 1)).astype(np.float32)
        values = values.reshape(len(values), -1, spec.shape[-1]) if spec.kind == "pressure" else values
    else:
        values = recording.values.reshape(len(times), -1).astype(np.float32)
        if rate and spec.rate > 1.05 * rate:
            values = values[np.searchsorted(times, np.arange(times[0], times[-1], 1 / rate))]
    finite = np.isfinite(values).reshape(len(values), -1).all(1)
    group = meta["episode"] if meta.get("instance") is None else (episode.label, meta["instance"])
    return Run(
        values[finite],
        np.diff(times),
        1 - recording.valid[1:].mean() * finite.mean() if len(times) > 1 else 0.0,
        episode.label,
        group,
    )


def windows(run: Run, length: int, sound: bool) -> Array:
    """(windows, samples, channels). Those of sound are its loudest, since most of it may be silence."""
    if is_picture(run.values):
        return run.values.reshape(*run.values.shape[:2], -1)
    whole = run.values[: len(run.values) // length * length].reshape(-1, length, run.values.shape[1])
    spread = np.linspace(0, len(whole) - 1, min(len(whole), WINDOWS)).astype(int)
    return whole[np.argsort(-whole.var(1).sum(1))[:WINDOWS] if sound else spread]


def spectra(cut: Array) -> Array:
    """(windows, pitches): power, summed over channels."""
    tapered = (cut - cut.mean(1, keepdims=True)) * np.hanning(cut.shape[1] + 2)[1:-1, None]
    return (np.abs(np.fft.rfft(tapered, axis=1)[:, 1:]) ** 2).mean(2) / cut.shape[1]


def features(run: Run, cut: Array, timed: bool) -> Array:
    """(windows, NAMES)."""
    swings, power = cut.std(1), spectra(cut)
    sizes = [np.median(swings, 1), swings.max(1), cut.mean(1).std(1)]
    # The lower quartile of the bends is the noise, and not what happens. A switch's is how often it changes.
    bends = np.abs(np.diff(cut, 2, axis=1)).mean(1)
    edges = np.geomspace(1, power.shape[1] + 1, BANDS + 1).astype(int) - 1
    bands = [power[:, a : max(b, a + 1)].sum(1) / (power.sum(1) + 1e-30) + 1e-6 for a, b in pairwise(edges)]
    logs = np.log(np.array([*sizes, np.quantile(bends, 0.25, axis=1) + 0.01 * bends.mean(1), *bands]) + 1e-12)
    jitter = np.round(run.intervals.std() / run.intervals.mean(), 3) if timed and len(run.intervals) else 0.0
    timing = np.full((2, len(cut)), [[jitter], [round(run.invalid, 4)]])
    return np.vstack([np.quantile(cut, [0.5, 0.02, 0.98], axis=(1, 2)), logs, timing]).T


def summary(cut: Array, rows: Array) -> Array:
    """One row for a whole recording, from which to name its object."""
    channels = cut[..., :: cut.shape[2] // MOST_CHANNELS + 1]
    return np.concatenate(
        [rows.mean(0)[:-2], rows.max(0)[:-2], *np.quantile(channels, [0.02, 0.98], axis=(0, 1)), channels.mean((0, 1))]
    )
