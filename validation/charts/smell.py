from functools import cache

import numpy as np

from polysense.assets.gases import GASES
from polysense.assets.objects.star_nose.families import FAMILIES
from validation import smell
from validation.bench import TABLE
from validation.charts.common import worst

_profile, _simulated = cache(smell.plume_profile), cache(smell.simulated_responses)


def still_air(ax):
    errors = []
    for lattice, marker, label in ((True, "x", "lattice solver"), (False, "o", "open air")):
        distances, ours, exact = smell.still_air(lattice)
        ax.loglog(distances, ours, marker, mfc="none", label=label)
        errors.append(worst(ours, exact))
    ax.plot(distances, exact, "k", lw=0.6)
    ax.set(title="Still air (line: point source)", xlabel="m", ylabel="ppm")
    return errors


def plume_mean(ax):
    errors = []
    for i, downwind in enumerate((1.0, 3.0)):
        offsets, traces, gaussian = _profile(downwind)
        ax.semilogy(offsets, traces.mean(0), "o", color=f"C{i}", label=f"{downwind:g} m downwind")
        ax.plot(offsets, gaussian, color=f"C{i}", lw=0.7)
        errors.append(worst(traces.mean(0), gaussian))
    ax.set(title="Mean in wind (lines: Gaussian plume)", xlabel="m across the wind", ylabel="ppm")
    return errors


def plume_trace(ax):
    trace = _profile(1.0)[1][:, 3]
    ax.plot(np.arange(600) / 10, trace[:600], lw=0.7)
    ax.set(title="One sensor's air, on the plume's axis", xlabel="s", ylabel="ppm")
    return f"below a tenth of its mean {(trace < 0.1 * trace.mean()).mean():.0%} of the time"


def _plan(ax, title, span, read):
    y, x = np.mgrid[-span[2] : span[2] : 70j, span[0] : span[1] : 90j]
    field = read(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, 0.1)])).reshape(x.shape)
    top = np.log10(field.max())
    mesh = ax.pcolormesh(x, y, np.log10(field + 1e-12), vmin=top - 3.5, vmax=top)
    ax.figure.colorbar(mesh, label="log10 ppm")
    ax.set(title=title, xlabel="m", aspect="equal")


def _hut(ax, title, sealed):
    world = smell.source_among(*smell.hut(sealed), at=(0, 0, 0.1))
    _plan(ax, title, (-0.45, 0.45, 0.35), lambda points: smell.ethanol(world, points))


def open_hut(ax):
    _hut(ax, "A hut that is open to the left", False)
    return f"{smell.diffusion_flux(*smell.hut(False)):.3f} of the gas leaves"


def sealed_hut(ax):
    _hut(ax, "A sealed hut", True)


def wall(ax):
    obstacle = smell.wall((0.02, 0.6, 0.8), (0.6, 0, 0.4))
    world = smell.source_among(TABLE, obstacle, at=(0, 0, 0.1), wind=(0.5, 0, 0), turbulence=0.1)
    _plan(ax, "Wind round a wall, on average", (-0.2, 2.0, 0.8), lambda points: smell.mean_ethanol(world, points, 300))
    ax.plot((0.6, 0.6), (-0.3, 0.3), "w", lw=2)
    past = smell.plume_flux(smell.wall((0.05, 0.5, 0.5), (1, 0, 0.25)))
    return f"flux {smell.plume_flux():.3f}, past a wall {past:.3f}"


def sensitivity(ax):
    falls = 1 - np.array([smell.steady_response(background={gas: 5.0}) for gas in GASES[:8]])
    ax.figure.colorbar(ax.imshow(falls, aspect="auto"), label="1 - R/R0")
    ax.set(
        title="Response to 5 ppm",
        yticks=range(8),
        yticklabels=GASES[:8],
        xticks=range(6),
        xticklabels=range(1, 7),
        xlabel="sensor",
    )
    ethanol, methanol = ((1 - falls[i]) ** -2 - 1 for i in (0, 6))
    cosine = ethanol @ methanol / np.linalg.norm(ethanol) / np.linalg.norm(methanol)
    return f"ethanol and methanol {np.degrees(np.arccos(cosine)):.0f} degrees apart"


def weather(ax):
    humidities = np.linspace(0, 1, 6)
    for celsius, style in ((20, "-"), (35, "--")):
        ax.set_prop_cycle(None)
        readings = [smell.steady_response(humidity=each, temperature=celsius) for each in humidities]
        ax.plot(humidities, readings, style, lw=0.8)
    ax.set(title="Clean air at 20 °C and (dashed) 35 °C", xlabel="relative humidity", ylabel="R/R0")


def settling(ax):
    times, readings = smell.step_response()
    ax.plot(times, readings, lw=0.6)
    ax.axvspan(5, 35, color="k", alpha=0.05)
    ax.set(title="50 ppm of ethanol for 30 s", xlabel="s", ylabel="R/R0")


def _signatures(ax, trials, title):
    ours, real = _simulated().mean(1), smell.real_responses(trials)
    for i, name in enumerate(FAMILIES):
        ax.plot(real[i].ravel(), np.tile(ours[i], 2), "os"[i // 10], ms=3, label=name)
    ax.axline((0, 0), slope=1, color="k", lw=0.6)
    ax.set(title=title, xlabel="real, -ln(R/R0)", ylabel="simulated mean", xlim=(-0.4, 5))
    fitted = smell.real_responses((1, 2))
    guesses = {
        "simulated": ours[:, None],
        "trials 1 and 2": np.nanmean(fitted, 1)[:, None],
        "one mean": np.nanmean(fitted, (0, 1)),
    }
    return {name: round(smell.rms(guess - real), 3) for name, guess in guesses.items()}


def fitted_trials(ax):
    return _signatures(ax, (1, 2), "Signatures: trials 1 and 2 (fitted)")


def judged_trials(ax):
    return _signatures(ax, (3, 4), "Signatures: trials 3 and 4 (not fitted)")


def spread(ax):
    pairs = (1, 2), (3, 4)
    found = np.array(
        [[smell.trial_spread(each, t) for each in (_simulated(), smell.real_responses(t))] for t in pairs]
    ).T
    for i, label in enumerate(("simulated", "real")):
        ax.bar(np.arange(2) + 0.3 * i - 0.15, found[i], 0.3, label=label)
    ax.set(
        title="Spread between trials",
        ylabel="SD of -ln(R/R0)",
        xticks=(0, 1),
        xticklabels=("1 and 2", "3 and 4"),
        xlim=(-0.5, 2),
    )
    return found.round(3).tolist()


PANELS = still_air, plume_mean, plume_trace, open_hut, sealed_hut, wall, sensitivity, weather, settling
PANELS += fitted_trials, judged_trials, spread
