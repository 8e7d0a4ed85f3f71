"""A transducer's figures, from what it reported. Recordings are (samples, channels), evenly spaced.

With the true signal beside the reading, the simulator's own model of an instrument is fitted by least squares. Without
it, noise and drift come from the stretches where nothing happens, and lag from pulses.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage, optimize

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import StreamSpec

Figures = dict[str, float]
WORTH = 0.97  # a figure is kept only if it brings the misfit below this share


def noise_and_drift(runs: Sequence[Array], rate: float) -> Figures:
    """From how readings that should not differ grow apart: noise² + drift² (1 - exp(-gap / drift_time)).
    NaN is skipped."""
    gaps = np.unique(np.geomspace(1, max(max(map(len, runs)) // 4, 2), 30).astype(int))
    squares = [np.concatenate([((run[gap:] - run[:-gap]) ** 2).ravel() for run in runs]) for gap in gaps]
    halves = np.array([np.nanmean(each) / 2 for each in squares])
    if not halves[0] > 0 or halves[-3:].mean() < 1.1 * halves[0]:
        return {"noise": float(np.sqrt(halves[:3].mean())), "drift": 0.0}

    def misfit(logs: Array) -> Array:
        white, slow, time = np.exp(logs)
        # Short gaps are seen far more often, and so are surer.
        return np.log((white - slow * np.expm1(-gaps / time)) / halves) / np.sqrt(np.minimum(gaps, 3 * time))

    start, ends = (
        np.log([halves[0], halves.max(), np.sqrt(gaps[-1])]),
        ([-np.inf, -np.inf, 0], [np.inf, np.inf, np.log(4 * gaps[-1])]),
    )
    white, slow, time = np.exp(optimize.least_squares(misfit, start, bounds=ends).x)
    return {"noise": float(white**0.5), "drift": float(slow**0.5), "drift_time": float(time / rate)}


def _lines(true: Array, read: Array, weights: Array) -> tuple[Array, Array]:
    """Each channel's gain and offset, which are NaN where the truth does not vary."""
    x, y = (np.sum(each * weights, 0) / np.maximum(weights.sum(0), 1) for each in (true, read))
    spread = np.sum((true - x) ** 2 * weights, 0)
    gains = np.sum((true - x) * (read - y) * weights, 0) / np.where(spread > 1e-20, spread, np.nan)
    return gains, y - gains * x


def against(truths: Sequence[Array], readings: Sequence[Array], spec: StreamSpec) -> Figures:
    """Gain, offset, their spreads, lag, response, noise and drift."""
    flat = replace(spec, shape=truths[0].shape[1:], dtype="float32", low=-np.inf, high=np.inf)
    # Near either end of its range a reading is clipped, and says little.
    margin = 4 * np.median(np.abs(np.diff(np.concatenate(readings), axis=0))) + 1e-12
    weights = [
        np.isfinite(x + y) & (x > spec.low + margin) & (x < spec.high - margin)
        for x, y in zip(truths, readings, strict=True)
    ]
    truths, readings = [np.nan_to_num(each) for each in truths], [np.nan_to_num(each) for each in readings]

    def fitted(shape: Figures, pooled: bool) -> tuple[Array, list[Array]]:
        """Each channel's line and how much signal it rests on; and what is left. `pooled` channels share one line."""
        shaped = [Instrument(Transducer(**shape), flat, np.random.default_rng(0))(true) for true in truths]
        common = pooled and _lines(*(np.concatenate(each).reshape(-1, 1) for each in (shaped, readings, weights)))
        lines, left = [], []
        for true, read, kept in zip(shaped, readings, weights, strict=True):
            gains, offsets = common or _lines(true, read, kept)
            left.append(np.where(kept, read - gains * true - offsets, np.nan))
            lines.append(np.broadcast_arrays(gains, offsets, ((true - true.mean(0)) ** 2 * kept).sum(0)))
        return np.hstack(lines), left

    def best(start: Figures, pooled: bool) -> tuple[float, Figures]:
        def shape(steps: Array) -> Figures:
            return dict(zip(start, (np.array([*start.values()]) * np.exp(steps - 1)).tolist(), strict=True))

        def misfit(steps: Array) -> Array:
            return np.nan_to_num(np.concatenate([each.ravel() for each in fitted(shape(steps), pooled)[1]]))

        steps = np.ones(len(start))
        steps = optimize.least_squares(misfit, steps, diff_step=1e-3, max_nfev=40, gtol=None).x if start else steps
        return float((misfit(steps) ** 2).sum()), shape(steps)

    if not np.isfinite(fitted({}, False)[0][0]).any():
        raise InputError(f"the reference for {spec.name} never changes, so it says nothing of gain or lag")
    lag = dict.fromkeys(("rise_time", "fall_time"), 5 / spec.rate)
    least, shape, pooled = np.inf, {}, True  # type: ignore[var-annotated]
    # The simpler come first, and a later one has to do clearly better.
    for together, start in product((True, False), ({}, lag, {"response": 1.0}, {**lag, "response": 1.0})):
        cost, found = best(start, together)
        least, shape, pooled = (cost, found, together) if cost < WORTH * least else (least, shape, pooled)
    (gains, offsets, signal), left = fitted(shape, pooled)
    sure = np.isfinite(gains) & (signal >= 0.05 * np.median(signal[signal > 0]))
    gain, offset = (float(np.average(each[sure], weights=signal[sure])) for each in (gains, offsets))
    # The transducer's own gain and offset come after its spreads and its drift.
    wander = noise_and_drift(left, spec.rate)
    spreads = {
        "gain_spread": float(gains[sure].std() / abs(gain)),
        "offset_spread": float(offsets[sure].std() / abs(gain)),
    }
    found = {"rise_time": 0.0, "fall_time": 0.0, "response": 1.0, "creep": 0.0, "hysteresis": 0.0, **shape}
    return {**found, "gain": gain, "offset": offset, **spreads, **wander, "drift": wander["drift"] / abs(gain)}


def at_rest(readings: Sequence[Array], rate: float, rest: float | None) -> Figures:
    """Noise and drift, from each recording's longest quiet stretch. If the true value there is `rest`, offsets too."""
    runs = []
    for reading in readings:
        width = int(np.clip(len(reading) // 20, 8, 200))
        windows = reading[: len(reading) // width * width].reshape(-1, width, reading.shape[1])
        stirred = np.nan_to_num(np.median(windows.std(1), 1), nan=np.inf)
        if len(stirred):
            parts = ndimage.label(stirred <= 1.6 * np.quantile(stirred, 0.1, method="lower"))[0]
            runs.append(windows[parts == np.bincount(parts)[1:].argmax() + 1].reshape(-1, reading.shape[1]))
    if not runs:
        raise InputError("these recordings are too short to measure noise in")
    # A few channels that spike or step would swamp the rest.
    steps = np.concatenate([np.abs(np.diff(run, axis=0)).max(0) for run in runs])
    wild = 4 * np.quantile(steps, 0.75) + 1e-30
    runs = [np.where(np.abs(np.diff(run, axis=0)).max(0) <= wild, run, np.nan) for run in runs]
    found = noise_and_drift(runs, rate)
    if rest is not None:
        errors = np.concatenate([run.mean(0) for run in runs]) - rest
        found |= {"offset": 0.0, "offset_spread": float(np.sqrt(np.nanmean(errors**2)))}
    return found


def quantised(readings: Sequence[Array], noise: float) -> Figures:
    """The step between levels, if nearly every channel lies on one ladder; and the noise less that of its rounding."""
    gaps = [np.diff(np.unique(line[np.isfinite(line)][:10_000])) for each in readings[:20] for line in each.T[:20]]
    rungs = np.concatenate(gaps)
    step = float(np.median(rungs)) if len(rungs) >= 3 * len(gaps) else 0.0
    # A ladder much finer than the noise makes no difference, and floats always lie on one.
    if step <= noise / 20 or np.mean(np.abs(rungs / step - np.maximum(np.rint(rungs / step), 1)) < 0.05) < 0.9:
        return {}
    return {"step": step, "noise": float(np.sqrt(max(noise**2 - step**2 / 12, noise**2 / 4)))}


def of_pulses(readings: Sequence[Array], rate: float) -> Figures:
    """Lag, from recordings in each of which the true signal is switched on once, and off again."""
    found = []
    for reading in readings:
        change = ndimage.median_filter(np.nan_to_num(reading - reading[0]), (3, 1))
        line, steps = change[:, np.abs(change).max(0).argmax()], np.arange(len(change))
        peak, top = int(np.abs(line).argmax()), np.abs(line).max()

        def misfit(values: Array, line: Array = line, steps: Array = steps) -> Array:
            on, off, onset, recovery = *values[:2], *np.exp(values[2:])
            pulse = -np.expm1(-(np.minimum(steps, off) - on).clip(0) / onset) * np.exp(
                -(steps - off).clip(0) / recovery
            )
            basis = np.column_stack([pulse, np.ones(len(pulse))])
            return line - basis @ np.linalg.lstsq(basis, line)[0]

        on, off = np.argmax(np.abs(line) > 0.1 * top) - 0.5, len(line) - np.argmax(np.abs(line[::-1]) > 0.9 * top) - 0.5
        limits = [-1, -1, -3, -3], [len(line)] * 2 + [np.log(len(line))] * 2
        fit = optimize.least_squares(
            misfit, np.clip([on, off, *[np.log(max(off - on, 2) / 5)] * 2], *limits), bounds=limits
        )
        if 2 * fit.cost < 0.05 * len(line) * line.var() and fit.x[1] < len(line) - 4:
            found.append(np.exp(fit.x[2:])[:: 1 if line[peak] > 0 else -1] / rate)
    if not found:
        raise InputError("none of these recordings is one clear pulse, on and then off")
    return dict(zip(("rise_time", "fall_time"), np.median(found, 0).tolist(), strict=True))
