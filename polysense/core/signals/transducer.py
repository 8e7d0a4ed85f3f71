"""From an ideal signal to what an instrument reports. Every sense shares this one model.

    x -> response -> hysteresis -> creep -> lag -> gain and offset -> drift -> noise -> quantise -> clip

Drift is a first-order Markov process. Spreads are drawn for each channel at the start of an episode, as if a
new unit were fitted. White noise is the sum of eight uniform bytes: Gaussian for any practical purpose, but
never beyond 4.9 standard deviations.
"""

import math
from dataclasses import dataclass, fields

import numpy as np

from polysense.core.arrays import Array, inlined, kernel
from polysense.core.errors import check_positive, check_range
from polysense.core.streams import StreamSpec


@dataclass(frozen=True)
class Transducer:
    """An instrument's flaws, in the stream's unit and in seconds. The default has none."""

    gain: float = 1.0
    offset: float = 0.0
    gain_spread: float = 0.0  # SD between channels, as a share
    offset_spread: float = 0.0  # SD between channels: a constant bias
    noise: float = 0.0  # SD of each sample
    noise_density: float = 0.0  # the same for each root hertz, so that it holds at any rate
    shot_noise: float = 0.0  # extra variance for each unit of signal
    drift: float = 0.0  # SD that the wandering bias settles to
    drift_time: float = 100.0
    rise_time: float = 0.0  # time constant while the reading climbs
    fall_time: float = 0.0  # and while it drops
    creep: float = 0.0  # share of a step that arrives late
    creep_time: float = 1.0
    hysteresis: float = 0.0  # width of the loop, as a share of the reading
    step: float = 0.0  # of quantisation
    response: float = 1.0  # the power that the signal's size is raised to

    def __post_init__(self) -> None:
        for field in fields(self):
            low = -math.inf if field.name in ("gain", "offset") else 0
            check_range(f"a transducer's {field.name}", getattr(self, field.name), low)
        check_positive("a transducer's drift_time", self.drift_time)
        check_positive("a transducer's response", self.response)
        check_positive("a transducer's creep_time", self.creep_time)


class Instrument:
    """A transducer at work on one stream for one episode."""

    def __init__(self, transducer: Transducer, spec: StreamSpec, rng: np.random.Generator) -> None:
        t, dt = transducer, 1 / spec.rate
        self._dtype = np.dtype(spec.dtype)
        self._counter = int(rng.integers(2**61))
        variance = t.noise**2 + t.noise_density**2 * spec.rate
        step = max(t.step, 1.0) if self._dtype.kind in "iu" else t.step
        self._readout = np.array([t.gain, t.offset, variance, t.shot_noise, step, spec.low, spec.high])
        self._response = t.response
        self._memory: Array | None = None
        if any((t.gain_spread, t.offset_spread, t.drift, t.rise_time, t.fall_time, t.creep, t.hysteresis)):
            spreads = np.array([[t.gain_spread], [t.offset_spread], [t.drift]])
            drawn = spreads * rng.standard_normal((3, math.prod(spec.shape))) + [[1], [0], [0]]
            self._memory = np.concatenate([drawn, np.full_like(drawn, np.nan)])
            times = (t.creep_time, t.rise_time, t.fall_time, t.drift_time)
            *shares, forgetting = (-math.expm1(-dt / time) if time else 1.0 for time in times)
            kick = t.drift * math.sqrt(1 - (1 - forgetting) ** 2)
            self._rates = np.array([t.hysteresis, t.creep, *shares, forgetting, kick])

    def __call__(self, ideal: Array) -> Array:
        """What the instrument reports for one sample, or for a block of them."""
        signal, reported = ideal.ravel(), np.empty(ideal.shape, self._dtype)
        if self._response != 1:
            signal = np.sign(signal) * np.abs(signal) ** self._response
        if self._memory is None:
            _read_out(signal, self._readout, self._counter, reported.ravel())
        else:
            _remember_and_read(signal, self._memory, self._rates, self._readout, self._counter, reported.ravel())
        self._counter += 2 * signal.size
        return reported


@inlined
def hashed_normal(counter: int) -> float:
    """Unit white noise that depends only on `counter` (SplitMix64), so loops over it vectorise."""
    u = np.uint64
    bits = u(counter) * u(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u(30))) * u(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u(27))) * u(0x94D049BB133111EB)
    bits ^= bits >> u(31)
    pairs = (bits & u(0x00FF00FF00FF00FF)) + ((bits >> u(8)) & u(0x00FF00FF00FF00FF))
    total = np.int32((pairs * u(0x0001000100010001)) >> u(48))
    return (np.float32(total) - np.float32(1020.0)) * np.float32(1 / 209.0215)  # type: ignore[return-value]


@kernel
def _remember_and_read(signal: Array, memory: Array, rates: Array, readout: Array, counter: int, out: Array) -> None:
    _read_out(_remember(signal, memory, rates, counter + signal.size), readout, counter, out)


@kernel
def _remember(signal: Array, memory: Array, rates: Array, counter: int) -> Array:
    hysteresis, creep, creeping, rising, falling, forgetting, kick = rates
    gain, offset, drift, held, crept, lagged = (memory[0], memory[1], memory[2], memory[3], memory[4], memory[5])
    out = np.empty(signal.size)
    if not (hysteresis or creep or kick or rising < 1 or falling < 1):  # nothing to remember
        for first in range(0, signal.size, gain.size):
            for c in range(gain.size):
                out[np.uint64(first + c)] = gain[c] * signal[np.uint64(first + c)] + offset[c]
        return out
    for first in range(0, signal.size, gain.size):
        for c in range(gain.size):
            x = float(signal[first + c])
            if np.isnan(held[c]):  # an instrument starts settled
                held[c] = crept[c] = lagged[c] = x
            play = 0.5 * hysteresis * abs(x)
            held[c] = min(max(held[c], x - play), x + play)
            crept[c] += creeping * (held[c] - crept[c])
            change = held[c] + creep * (crept[c] - held[c]) - lagged[c]
            lagged[c] += change * (rising if change > 0 else falling)
            drift[c] += kick * hashed_normal(counter + first + c) - forgetting * drift[c]
            out[first + c] = gain[c] * lagged[c] + offset[c] + drift[c]
    return out


@kernel
def _read_out(signal: Array, readout: Array, counter: int, out: Array) -> None:
    gain, offset, variance, shot, step, low, high = readout.astype(np.float32)
    noisy, per_step = variance > 0 or shot > 0, np.float32(1) / step
    for i in range(signal.size):
        x = np.float32(signal[i]) * gain + offset
        if noisy:
            x += np.sqrt(variance + shot * abs(x)) * hashed_normal(counter + i)
        if step > 0:
            x = np.rint(x * per_step) * step
        out[i] = min(max(x, low), high)
