"""A material's figures: its give from presses, and its damping from knocks."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, optimize, signal

from polysense.assets.materials import STIFFNESS_RANGE
from polysense.core.arrays import Array
from polysense.core.errors import InputError

WINDOW = 0.012  # s of each spectrum
FALL, CLEAR = 35.0, 12.0  # dB over which a decay is followed, and that it must stay above the noise
LOWEST = 300.0  # Hz


def of_presses(presses: Sequence[tuple[Array, Array, Array]]) -> dict[str, float]:
    """From times, travel (m) and force (N), as something is pressed and then held. The model is the simulator's:

    force = stiffness x depth x (1 - relaxation x (1 - exp(-time in contact / relaxation_time)))
    """
    turned = [(t, x * np.sign(np.corrcoef(x, np.abs(f))[0, 1]), np.abs(f)) for t, x, f in presses]
    if any(not np.ptp(x) > 0 or not np.ptp(f) > 0 for _, x, f in presses):
        raise InputError("in a press, both the travel and the force must change")
    slopes = [np.polyfit(x[f > 0.1 * f.max()], f[f > 0.1 * f.max()], 1)[0] for _, x, f in turned]
    firsts = [x[np.argmax(f > 0.05 * f.max())] for _, x, f in turned]

    def misfit(values: Array) -> Array:
        (stiffness, time), share, found = np.exp(values[:2]), values[2], []
        for (times, travel, force), surface in zip(turned, values[3:] / 1000, strict=True):
            met = np.interp(surface, np.maximum.accumulate(travel), times)
            found.append(
                stiffness * (travel - surface).clip(0) * (1 + share * np.expm1(-(times - met).clip(0) / time)) - force
            )
        return np.concatenate(found)

    start = [np.log(abs(np.median(slopes))), 0, 0.1, *(1000 * np.array(firsts))]
    free = np.full(len(firsts), np.inf)
    found = optimize.least_squares(misfit, start, bounds=([-np.inf, -4, 0, *-free], [np.inf, 6, 0.9, *free])).x
    stiffness = float(np.exp(found[0]))
    if not STIFFNESS_RANGE[0] <= stiffness <= STIFFNESS_RANGE[1]:
        raise InputError(
            f"it has {stiffness:.3g} N/m, and the engines hold only 200 to 10,000; is the travel in metres?"
        )
    return {"stiffness": stiffness, "relaxation": float(found[2]), "relaxation_time": float(np.exp(found[1]))}


def decays(sound: Array, rate: float) -> tuple[Array, Array]:
    """For the loudest knock: (rad/s, rate of decay in 1/s) of each resonance, and the rates in the troughs between."""
    size = round(WINDOW * rate)
    hertz, times, sizes = signal.stft(sound, rate, "blackmanharris", size, size - size // 4, 2 * size)
    levels = 20 * np.log10(np.abs(sizes) + 1e-30)
    after = levels[:, (np.abs(sizes) ** 2).sum(0).argmax() + 3 :]  # once the blow itself has left the window
    if after.shape[1] < 8:
        return np.zeros((0, 2)), np.zeros(0)
    early, noise = after[:, :4].mean(1), np.maximum(np.quantile(levels, 0.2, axis=1), after.max() - 100)
    noise = np.minimum(noise, ndimage.median_filter(noise, 41))

    def decay(row: int) -> float:
        below = after[row] < max(early[row] - FALL, noise[row] + CLEAR)
        last = int(below.argmax()) if below.any() else len(below)
        return -np.polyfit(times[:last], after[row, :last], 1)[0] * np.log(10) / 20 if last >= 5 else np.nan

    peaks = signal.find_peaks(early, height=early.max() - 45, prominence=12)[0]
    peaks = np.array([(2 * np.pi * hertz[row], decay(row)) for row in peaks if hertz[row] > LOWEST]).reshape(-1, 2)
    troughs = np.array([decay(row) for row in signal.find_peaks(-early, prominence=6)[0] if hertz[row] > LOWEST])
    return peaks[peaks[:, 1] > 0], troughs[troughs > 0]


def echo_of(sounds: Sequence[Array], rate: float) -> float:
    """Seconds in which sound between the resonances falls by a factor of e, which is the room's doing."""
    found = np.concatenate([decays(each, rate)[1] for each in sounds])
    return float(1 / np.median(found)) if len(found) >= 3 * len(sounds) else 0.0


def of_knocks(sounds: Sequence[Array], rate: float) -> dict[str, float]:
    """Each resonance dies at (alpha + loss w + beta w²) / 2."""
    w, found = np.concatenate([decays(each, rate)[0] for each in sounds]).T
    if len(w) < 3:
        raise InputError("these knocks hold fewer than three resonances that can be followed")
    terms, weights = np.column_stack([w**0, w, w**2]) / 2, np.ones(len(w))
    scales, expected = np.linalg.norm(terms, axis=0), found
    for _ in range(20):  # errors are relative, and a wild one counts for less each round
        figures = optimize.nnls(terms / scales * (weights / expected)[:, None], weights * found / expected)[0] / scales
        expected = terms @ figures
        errors = np.abs(np.log(found / expected))
        weights = 1 / np.sqrt(1 + (errors / (2 * np.median(errors) + 1e-3)) ** 2)
    return dict(zip(("alpha", "loss", "beta"), figures.tolist(), strict=True))
