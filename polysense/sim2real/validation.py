"""The gap report: for each stream, how a simulated dataset differs from a real one, and what to fix first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core.errors import InputError, pick_all
from polysense.datasets import Episode
from polysense.envs.profile import Profile
from polysense.sim2real import features, measures
from polysense.sim2real.measures import Cause, Side
from polysense.viewer.reports.estimates import Estimate, exactly
from polysense.viewer.reports.report import Report

FEWEST, MOST = 4, 200  # recordings on a side
COLOURS = {"Simulated": "#0072b2", "Real": "#d55e00"}


@dataclass(frozen=True)
class Gap:
    """Percentages."""

    accuracy: Estimate
    baseline: Estimate
    causes: list[Cause]
    transfers: dict[str, Estimate]
    chance: float | None

    @property
    def points(self) -> float:
        """By which they are easier to tell apart than real is from real, or than chance if that is higher."""
        return self.accuracy.value - max(self.baseline.value, 50)


def validate(
    simulated: Sequence[Episode],
    real: Sequence[Episode],
    out: str | PathLike[str],
    *,
    streams: Sequence[str] | None = None,
    model: Callable[[], Any] | None = None,
    profile: Profile | None = None,
) -> dict[str, Gap]:
    """Write report.html and results.json. Recordings that `profile` was fitted to are left out, and so are those of the
    profile that the simulation was made with. `model` makes your classifier, whose `fit` and `predict` take lists of
    whole recordings, each (samples, channels)."""
    if not len(simulated) or not len(real):
        raise InputError("each dataset needs some episodes")
    used = simulated[0].manifest.get("arguments", {}).get("profile", {}).get("fitted_to", ())
    fitted = {*used, *(profile.fitted_to if profile else ())}
    kept = [each for each in real if not fitted or each.fingerprint not in fitted]
    if not (shared := [name for name in real[0] if name in simulated[0]]):
        raise InputError(f"they share no stream: one has {', '.join(simulated[0])}, and the other {', '.join(real[0])}")
    if min(len(simulated), len(kept)) < FEWEST:
        raise InputError(
            f"each side needs {FEWEST} recordings that were not fitted, and they have {len(simulated)} and {len(kept)}"
        )
    rng = np.random.default_rng(0)
    both = [[side[int(i)] for i in np.sort(rng.permutation(len(side))[:MOST])] for side in (simulated, kept)]
    about = f"{len(both[0])} simulated recordings and {len(both[1])} real ones"
    about += f"; {len(real) - len(kept)} were left out as fitted"
    report = Report("Simulation against reality", about)
    gaps = {
        name: _compared(report, name, both[0], both[1], model) for name in pick_all("stream", streams or shared, shared)
    }
    Path(out).mkdir(parents=True, exist_ok=True)
    report.write(Path(out))
    return gaps


def _compared(report: Report, name: str, simulated: list[Episode], real: list[Episode], model: Any) -> Gap:
    ours, theirs = simulated[0][name], real[0][name]
    if np.prod(ours.spec.shape) != np.prod(theirs.spec.shape):
        raise InputError(f"{name} has shape {ours.spec.shape} simulated, and {theirs.spec.shape} real")
    timed, sound = ours.timed and theirs.timed, theirs.spec.kind == "audio"
    rate = min(ours.spec.rate, theirs.spec.rate) if timed else None
    runs = [[features.run_of(each, name, rate) for each in side if len(each[name].times)] for side in (simulated, real)]
    # Windows are as long as nearly all the recordings allow.
    lengths = [len(run.values) for side in runs for run in side]
    length = min(features.LONGEST * (8 if sound else 1), int(np.quantile(lengths or [0], 0.05, method="lower")))
    runs = [[run for run in side if len(run.values) >= max(length, 1)] for side in runs]
    if min(map(len, runs)) < FEWEST or (length < 8 and not features.is_picture(runs[0][0].values)):
        raise InputError(f"{name} needs {FEWEST} recordings on each side, each with eight valid samples or more")
    cuts = [[features.windows(run, length, sound) for run in side] for side in runs]
    sides = [
        Side(r, c, [features.features(*each, timed) for each in zip(r, c, strict=True)])
        for r, c in zip(runs, cuts, strict=True)
    ]
    transfers, labels = measures.transfers(sides[0], sides[1], model)
    chance = 100 / len(labels) if transfers else None
    gap = Gap(measures.told_apart(*sides), measures.floor(sides[1]), measures.causes(*sides), transfers, chance)

    units = (
        ""
        if ours.spec.unit == theirs.spec.unit
        else f" The units differ: {ours.spec.unit or 'none'} against {theirs.spec.unit or 'none'}."
    )
    rates = (
        f"Its rate is {ours.spec.rate:.6g} Hz simulated and {theirs.spec.rate:.6g} Hz real"
        if timed
        else "Its rate is not known"
    )
    worst, near = gap.causes[0], gap.accuracy.low <= max(gap.baseline.high, 50) and gap.points < 10
    verdict = (
        "They are about as alike as real is to real."
        if near
        else f"Fix first: {features.ADVICE[worst.family]}, since {worst.evidence}."
    )
    report.section(name, f"{verdict} {rates}.{units}")
    report.result(f"{name}: simulated told from real, %", "both", gap.accuracy)
    report.result(f"{name}: real told from real, the floor, %", "real", gap.baseline)
    report.result(f"{name}: the gap, points", "both", exactly(gap.points))
    for way, found in transfers.items():
        report.result(
            f"{name}: objects named when trained on {way}, %", "both" if "simulated" in way else "real", found
        )
    if chance:
        report.result(f"{name}: objects named by chance, %", "both", exactly(chance))
    for cause in gap.causes:
        report.result(f"{name}: told apart by {cause.family} alone, %", "both", exactly(cause.accuracy), shown=False)
    rows = [[each.family, f"{each.accuracy:.0f}", each.evidence, features.ADVICE[each.family]] for each in gap.causes]
    report.table("What gives the simulation away, worst first.", ["Family", "% alone", "Most unlike", "Look at"], rows)
    _drawn(report, name, theirs.spec.unit, rate, sides)
    return gap


def _drawn(report: Report, name: str, unit: str, rate: float | None, sides: list[Side]) -> None:
    values = [np.concatenate([cut.ravel()[:: cut.size // 5000 + 1] for cut in side.cuts]) for side in sides]
    bins = np.histogram_bin_edges(np.quantile(np.concatenate(values), [0.001, 0.999]), 50)
    with report.figure(f"{name}: one recording of each, and their values, spectra and timing.", 1, 4, 2.7) as axes:
        for (label, colour), side, own in zip(COLOURS.items(), sides, values, strict=True):
            pictures, first = features.is_picture(side.runs[0].values), side.runs[0].values
            line = side.cuts[0][0].mean(1) if pictures else first[:, first.var(0).argmax()]
            each = 1 if pictures else rate or 1
            axes[0].plot(np.arange(len(line)) / each, line, color=colour, lw=0.7, label=label, alpha=0.8)
            axes[1].hist(own, bins, weights=np.full(len(own), 1 / len(own)), histtype="step", color=colour, log=True)
            power = np.concatenate([features.spectra(cut) for cut in side.cuts]) + 1e-20
            axes[2].loglog(np.arange(1, power.shape[1] + 1) * each / side.cuts[0].shape[1], power.mean(0), color=colour)
            gaps = np.concatenate([np.zeros(0), *(run.intervals[:5000] for run in side.runs)])
            if rate and len(gaps):
                axes[3].plot(np.arange(101), np.percentile(1000 * gaps, np.arange(101)), color=colour)
        along = "Rows" if pictures else "Seconds" if rate else "Samples"
        axes[0].set(xlabel=along, ylabel=unit)
        axes[1].set(xlabel=unit or "Value", ylabel="Share")
        axes[2].set(xlabel="Hz" if along == "Seconds" else f"Cycles in one of the {along.lower()}", ylabel="Power")
        axes[3].set(
            xlabel="Percentile", ylabel="ms between samples", ylim=(0, 1.15 * axes[3].get_ylim()[1]), visible=bool(rate)
        )
        axes[0].legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, handlelength=1)
