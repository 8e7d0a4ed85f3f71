"""Identifying a transducer's parameters from its readings. Recordings are (samples, channels), evenly spaced.

With a reference signal beside the reading, the simulator's own model of an instrument is fitted by least squares.
Without one, noise and drift come from the stretches where nothing happens, and lag from pulses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import StreamSpec

Parameters = dict[str, float]  # fields of a `Transducer`

REQUIRED_COST_RATIO = 0.97  # a more complex model is kept only if it brings the squared error below this share
MIN_DRIFT_GROWTH = 1.1  # of the semivariance from the shortest lag to the longest, below which there is no drift
MIN_EXCITATION = 0.05  # of the median channel's, below which a channel's gain is too uncertain to use
QUIET_RATIO = 1.6  # a window is at rest if it varies at most this many times as much as the quietest tenth
MAX_PULSE_RESIDUAL = 0.05  # share of a recording's variance that a pulse may leave unexplained
IDEAL_DYNAMICS = {"rise_time": 0.0, "fall_time": 0.0, "response": 1.0, "creep": 0.0, "hysteresis": 0.0}


def fit_noise_and_drift(residuals: Sequence[Array], rate: float) -> Parameters:
    """Fit white noise and Gauss-Markov drift to a semivariogram: noise² + drift² (1 - exp(-lag / drift_time)).

    Args:
        residuals: Readings that would be constant but for noise and drift, each (samples, channels). NaN is skipped.
        rate: Their sample rate in Hz.

    Returns:
        `noise` and `drift` as standard deviations in the readings' unit, and `drift_time` in s if there is drift.
    """
    longest_lag = max(max(map(len, residuals)) // 4, 2)
    lags = np.unique(np.geomspace(1, longest_lag, 30).astype(int))
    semivariances = np.zeros(len(lags), np.result_type(*residuals))
    for i, lag in enumerate(lags):
        squares = [((series[lag:] - series[:-lag]) ** 2).ravel() for series in residuals]
        semivariances[i] = np.nanmean(np.concatenate(squares)) / 2
    if not semivariances[0] > 0 or semivariances[-3:].mean() < MIN_DRIFT_GROWTH * semivariances[0]:
        return {"noise": float(np.sqrt(semivariances[:3].mean())), "drift": 0.0}

    def compute_residuals(log_parameters: Array) -> Array:
        noise_variance, drift_variance, drift_samples = np.exp(log_parameters)
        predicted = noise_variance - drift_variance * np.expm1(-lags / drift_samples)
        # Short lags are seen far more often, and so are surer.
        return np.log(predicted / semivariances) / np.sqrt(np.minimum(lags, 3 * drift_samples))

    guess = np.log([semivariances[0], semivariances.max(), np.sqrt(lags[-1])])
    lower = [-np.inf, -np.inf, 0]
    upper = [np.inf, np.inf, np.log(4 * lags[-1])]
    solution = optimize.least_squares(compute_residuals, guess, bounds=(lower, upper)).x
    noise_variance, drift_variance, drift_samples = np.exp(solution)
    return {
        "noise": float(noise_variance**0.5),
        "drift": float(drift_variance**0.5),
        "drift_time": float(drift_samples / rate),
    }


def _regress_channels(inputs: Array, readings: Array, usable: Array) -> tuple[Array, Array]:
    """Each channel's gain and offset over its usable samples. They are NaN where the input does not vary."""
    counts = np.maximum(usable.sum(axis=0), 1)
    input_means = np.sum(inputs * usable, axis=0) / counts
    reading_means = np.sum(readings * usable, axis=0) / counts
    variation = np.sum((inputs - input_means) ** 2 * usable, axis=0)
    covariation = np.sum((inputs - input_means) * (readings - reading_means) * usable, axis=0)
    gains = covariation / np.where(variation > 1e-20, variation, np.nan)
    return gains, reading_means - gains * input_means


class _LinearFit(NamedTuple):
    gains: Array  # one for each channel of each recording
    offsets: Array  # likewise
    excitations: Array  # likewise: the sum of squares of the signal that its line rests on
    residuals: list[Array]  # (samples, channels) for each recording; NaN where a sample was not usable


@dataclass(frozen=True)
class _ReferenceProblem:
    """A separable least-squares problem: for given dynamics (lag and response), gain and offset are linear."""

    references: list[Array]
    readings: list[Array]
    usable: list[Array]
    spec: StreamSpec

    def fit_lines(self, dynamics: Parameters, pooled: bool) -> _LinearFit:
        """Regress the readings on the references after `dynamics`. If `pooled`, all channels share one line."""
        transducer = Transducer(**dynamics)
        inputs = [Instrument(transducer, self.spec, np.random.default_rng(0))(values) for values in self.references]
        shared_line = None
        if pooled:
            columns = [np.concatenate(part).reshape(-1, 1) for part in (inputs, self.readings, self.usable)]
            shared_line = _regress_channels(*columns)

        lines = []
        residuals = []
        for values, readings, usable in zip(inputs, self.readings, self.usable, strict=True):
            gains, offsets = shared_line or _regress_channels(values, readings, usable)
            excitations = ((values - values.mean(axis=0)) ** 2 * usable).sum(axis=0)
            lines.append(np.broadcast_arrays(gains, offsets, excitations))
            residuals.append(np.where(usable, readings - gains * values - offsets, np.nan))
        gains, offsets, excitations = np.hstack(lines)
        return _LinearFit(gains, offsets, excitations, residuals)

    def fit_dynamics(self, guess: Parameters, pooled: bool) -> tuple[float, Parameters]:
        """The least squared error over the parameters in `guess`, and their values there."""

        # A variable is 1 + ln(value / guess). It starts at 1 since the finite-difference step is relative to it.
        def to_dynamics(variables: Array) -> Parameters:
            values = np.array(list(guess.values())) * np.exp(variables - 1)
            return dict(zip(guess, values.tolist(), strict=True))

        def compute_residuals(variables: Array) -> Array:
            residuals = self.fit_lines(to_dynamics(variables), pooled).residuals
            return np.nan_to_num(np.concatenate([recording.ravel() for recording in residuals]))

        variables = np.ones(len(guess))
        if guess:
            variables = optimize.least_squares(compute_residuals, variables, diff_step=1e-3, max_nfev=40, gtol=None).x
        return float((compute_residuals(variables) ** 2).sum()), to_dynamics(variables)

    def select_model(self) -> tuple[Parameters, bool]:
        """The dynamics, and whether channels are pooled. Simpler models come first; a later must do clearly better."""
        lag = dict.fromkeys(("rise_time", "fall_time"), 5 / self.spec.rate)
        response = {"response": 1.0}
        best_cost = np.inf
        best: tuple[Parameters, bool] = ({}, True)
        for pooled, guess in product((True, False), ({}, lag, response, lag | response)):
            cost, dynamics = self.fit_dynamics(guess, pooled)
            if cost < REQUIRED_COST_RATIO * best_cost:
                best_cost = cost
                best = (dynamics, pooled)
        return best


def fit_to_reference(references: Sequence[Array], readings: Sequence[Array], spec: StreamSpec) -> Parameters:
    """Fit a transducer to readings of a known signal.

    Args:
        references: The true signal in each recording, (samples, channels).
        readings: What the sensor reported at the same times, with the same shapes.
        spec: The stream's spec, which gives its rate and range.

    Returns:
        Gain, offset, their spreads over the channels, lag, response exponent, noise and drift.

    Raises:
        InputError: If the reference is constant.
    """
    # Near either end of its range a reading is clipped, and says little.
    margin = 4 * np.median(np.abs(np.diff(np.concatenate(readings), axis=0))) + 1e-12
    usable = [
        np.isfinite(reference + reading) & (reference > spec.low + margin) & (reference < spec.high - margin)
        for reference, reading in zip(references, readings, strict=True)
    ]
    problem = _ReferenceProblem(
        references=[np.nan_to_num(reference) for reference in references],
        readings=[np.nan_to_num(reading) for reading in readings],
        usable=usable,
        spec=replace(spec, shape=references[0].shape[1:], dtype="float32", low=-np.inf, high=np.inf),
    )
    if not np.isfinite(problem.fit_lines({}, pooled=False).gains).any():
        raise InputError(f"the reference for {spec.name} never changes, so it says nothing of gain or lag")

    dynamics, pooled = problem.select_model()
    gains, offsets, excitations, residuals = problem.fit_lines(dynamics, pooled)
    reliable = np.isfinite(gains) & (excitations >= MIN_EXCITATION * np.median(excitations[excitations > 0]))
    gain = float(np.average(gains[reliable], weights=excitations[reliable]))
    offset = float(np.average(offsets[reliable], weights=excitations[reliable]))
    noise_and_drift = fit_noise_and_drift(residuals, spec.rate)
    # A transducer applies its gain after its spreads and its drift, so they are divided by it.
    return {
        **IDEAL_DYNAMICS,
        **dynamics,
        "gain": gain,
        "offset": offset,
        "gain_spread": float(gains[reliable].std() / abs(gain)),
        "offset_spread": float(offsets[reliable].std() / abs(gain)),
        **noise_and_drift,
        "drift": noise_and_drift["drift"] / abs(gain),
    }


def _find_quiet_stretch(reading: Array) -> Array | None:
    """The longest stretch of a recording in which nothing happens, or None if the recording is too short."""
    length = int(np.clip(len(reading) // 20, 8, 200))
    count = len(reading) // length
    if not count:
        return None
    channels = reading.shape[1]
    windows = reading[: count * length].reshape(count, length, channels)
    activity = np.nan_to_num(np.median(windows.std(axis=1), axis=1), nan=np.inf)
    stretches, _ = ndimage.label(activity <= QUIET_RATIO * np.quantile(activity, 0.1, method="lower"))
    longest = np.bincount(stretches)[1:].argmax() + 1
    return windows[stretches == longest].reshape(-1, channels)


def fit_at_rest(readings: Sequence[Array], rate: float, rest: float | None) -> Parameters:
    """Fit noise and drift to each recording's longest quiet stretch.

    Args:
        readings: Recordings, each (samples, channels).
        rate: Their sample rate in Hz.
        rest: The true value while nothing happens, if it is known.

    Returns:
        Noise and drift, and with `rest` the spread of the channels' offsets.

    Raises:
        InputError: If every recording is too short.
    """
    stretches = [stretch for stretch in map(_find_quiet_stretch, readings) if stretch is not None]
    if not stretches:
        raise InputError("these recordings are too short to measure noise in")

    # A few channels that spike or step would swamp the rest, so they are left out.
    largest_steps = [np.abs(np.diff(stretch, axis=0)).max(axis=0) for stretch in stretches]
    limit = 4 * np.quantile(np.concatenate(largest_steps), 0.75) + 1e-30
    stretches = [
        np.where(steps <= limit, stretch, np.nan) for stretch, steps in zip(stretches, largest_steps, strict=True)
    ]

    parameters = fit_noise_and_drift(stretches, rate)
    if rest is not None:
        biases = np.concatenate([stretch.mean(axis=0) for stretch in stretches]) - rest
        parameters |= {"offset": 0.0, "offset_spread": float(np.sqrt(np.nanmean(biases**2)))}
    return parameters


def fit_quantisation(readings: Sequence[Array], noise: float) -> Parameters:
    """Find the step of an analogue-to-digital converter, if nearly every channel's values are multiples of one.

    Args:
        readings: Recordings, each (samples, channels).
        noise: The standard deviation of their noise, with the quantisation noise in it.

    Returns:
        `step`, and `noise` without the quantisation noise. Nothing if the readings are not quantised.
    """
    channels = [channel for reading in readings[:20] for channel in reading.T[:20]]
    spacings = np.concatenate([np.diff(np.unique(channel[np.isfinite(channel)][:10_000])) for channel in channels])
    step = float(np.median(spacings)) if len(spacings) >= 3 * len(channels) else 0.0
    # A step much finer than the noise makes no difference, and floats always have one.
    if step <= noise / 20:
        return {}
    multiples = spacings / step
    on_grid = np.abs(multiples - np.maximum(np.rint(multiples), 1)) < 0.05
    if on_grid.mean() < 0.9:
        return {}
    analogue_variance = max(noise**2 - step**2 / 12, noise**2 / 4)
    return {"step": step, "noise": float(np.sqrt(analogue_variance))}


def _fit_pulse(reading: Array) -> Array | None:
    """The rise and fall time constants in samples of the strongest channel, or None if it is not one clear pulse."""
    changes = ndimage.median_filter(np.nan_to_num(reading - reading[0]), (3, 1))
    response = changes[:, np.abs(changes).max(axis=0).argmax()]
    count = len(response)
    samples = np.arange(count)

    # The parameters are when it is switched on and off, and ln of the two time constants. Its height is linear.
    def compute_residuals(parameters: Array) -> Array:
        on, off = parameters[:2]
        onset_time, recovery_time = np.exp(parameters[2:])
        onset = -np.expm1(-(np.minimum(samples, off) - on).clip(0) / onset_time)
        recovery = np.exp(-(samples - off).clip(0) / recovery_time)
        basis = np.column_stack([onset * recovery, np.ones(count)])
        return response - basis @ np.linalg.lstsq(basis, response, rcond=None)[0]

    magnitude = np.abs(response)
    on = np.argmax(magnitude > 0.1 * magnitude.max()) - 0.5
    off = count - np.argmax(magnitude[::-1] > 0.9 * magnitude.max()) - 0.5
    log_time = np.log(max(off - on, 2) / 5)
    lower = [-1, -1, -3, -3]
    upper = [count, count, np.log(count), np.log(count)]
    guess = np.clip([on, off, log_time, log_time], lower, upper)
    fit = optimize.least_squares(compute_residuals, guess, bounds=(lower, upper))

    explained = 2 * fit.cost < MAX_PULSE_RESIDUAL * count * response.var()
    switched_off = fit.x[1] < count - 4
    if not (explained and switched_off):
        return None
    time_constants = np.exp(fit.x[2:])
    return time_constants if response[magnitude.argmax()] > 0 else time_constants[::-1]  # a dip falls first


def fit_pulse_response(readings: Sequence[Array], rate: float) -> Parameters:
    """Fit a first-order lag to recordings in each of which the true signal is switched on once, and off again.

    Args:
        readings: Recordings, each (samples, channels).
        rate: Their sample rate in Hz.

    Returns:
        The median `rise_time` and `fall_time` in s.

    Raises:
        InputError: If no recording looks like a pulse.
    """
    time_constants = [samples / rate for samples in map(_fit_pulse, readings) if samples is not None]
    if not time_constants:
        raise InputError("none of these recordings is one clear pulse, on and then off")
    rise_time, fall_time = np.median(time_constants, axis=0).tolist()
    return {"rise_time": rise_time, "fall_time": fall_time}
