"""The monitor at work, sample by sample: Figure 5, a fault in touch, and streams that are out of step."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.experiments.shapes.recordings import RATE
from polysense.experiments.shapes.sight import SETTLING, Episodes, trained
from polysense.experiments.shapes.simulation import Filmed
from polysense.experiments.shapes.touch import BLOCK, WINDOW, score_windows
from polysense.recognition import Monitor, Sense, Status
from polysense.recognition.molyneux import Butterworth
from polysense.viewer.reports.estimates import (
    Estimate,
    estimate_mean,
    estimate_percent,
    estimate_proportion,
    estimate_rate,
)
from polysense.viewer.reports.report import Report

PAPER_CUTOFF = 0.32  # Hz
BEFORE = 10 * RATE  # samples of a trial before its fault
FAULTS = {"blurred": "camera", "hands": "camera", "dead": "pads", "stuck": "pads"}
DEAD, STUCK = 12, 6  # pads
LAGS = (-2.0, -0.5, 0.2, 0.5, 1.0, 2.5)  # s
Trial = list[Status]


def calibrated(episodes: Episodes, touch: Any, seed: int) -> Monitor:
    senses = {"pads": Sense(touch, window=WINDOW), "camera": Sense(trained(episodes, "clear", touch, True, seed))}
    healthy = (_observations(each.pads, each.features["clear"]) for each in episodes["calibration"])
    return Monitor(senses, RATE, batches=0).calibrate(healthy)


def _observations(pads: Array, pictures: Array) -> Iterator[dict[str, Array]]:
    return ({"pads": felt, "camera": seen} for felt, seen in zip(pads, pictures, strict=False))


def _watch(monitor: Monitor, pads: Array, pictures: Array) -> Trial:
    monitor.reset()
    return [monitor.update(observation) for observation in _observations(pads, pictures)]


def _broken(pads: Array, fault: str, seed: int) -> Array:
    order = np.random.default_rng(seed).permutation(pads.shape[1])
    return pads & (order >= DEAD) if fault == "dead" else pads | (order < STUCK) if fault == "stuck" else pads


def healthy_trials(monitor: Monitor, test: list[Filmed]) -> list[Trial]:
    return [_watch(deepcopy(monitor), each.pads, each.features["clear"]) for each in test]


def fault_trials(monitor: Monitor, test: list[Filmed], fault: str, length: int) -> list[list[Trial]]:
    """For each shape, trials from stretches whose faulty parts do not overlap."""

    def trial(each: Filmed, start: int) -> Trial:
        early, late = slice(start - BEFORE, start), slice(start, start + length)
        seen = np.concatenate([each.features["clear"][early], each.features.get(fault, each.features["clear"])[late]])
        return _watch(
            deepcopy(monitor), np.concatenate([each.pads[early], _broken(each.pads[late], fault, start)]), seen
        )

    return [[trial(each, start) for start in range(BEFORE, len(each.pads) - length + 1, length)] for each in test]


def touch_repair(monitor: Monitor, episodes: Episodes, seed: int) -> dict[str, Estimate]:
    """Half the pads die. Shapes are handled in turn, until vision has taught touch a batch of each."""
    monitor = deepcopy(monitor)
    monitor.batch, monitor.batches = (len(episodes["retraining"][0].pads) - SETTLING) / RATE, len(PAPER_SHAPES)
    touch, sound = monitor.senses["pads"].classifier, [each.pads for each in episodes["test"]]
    dead = [_broken(pads, "dead", seed) for pads in sound]
    found = {"all pads": score_windows(touch, sound), "half the pads dead": score_windows(touch, dead)}
    for each in episodes["retraining"] * 2:
        if monitor.lessons < monitor.batches:
            _watch(monitor, _broken(each.pads, "dead", seed), each.features["clear"])
    found |= {
        "half dead, after repair from vision": score_windows(touch, dead),
        "all pads, after that repair": score_windows(touch, sound),
    }
    return {name: estimate_percent(each, BLOCK) for name, each in found.items()}


def lag_trials(monitor: Monitor, test: list[Filmed]) -> list[tuple[float, Array]]:
    """Each shape with a lag of its own, and the lag that the monitor reports at each sample."""
    trials = []
    for lag, each in zip(LAGS, test, strict=True):
        late = round(lag * RATE)
        statuses = _watch(deepcopy(monitor), each.pads[max(late, 0) :], each.features["clear"][max(-late, 0) :])
        trials.append((lag, np.array([status.lag for status in statuses])))
    return trials


def _filtered(trial: Trial, cutoff: float | None) -> tuple[Array, Array]:
    """Level and alarm at each sample: the monitor's own, or those of the paper's filter on the same matches."""
    if cutoff is None:
        return np.array([status.level for status in trial]), np.array([status.alarm for status in trial])
    detector = Butterworth(cutoff, RATE)
    alarms, levels = zip(*((detector.update(each.match is not False), detector.level) for each in trial), strict=True)
    return np.array(levels), np.array(alarms)


def _delays(trials: list[Trial], cutoff: float | None) -> tuple[list[bool], Array]:
    """Whether each fault was noticed, and how soon those were. Trials that were already in alarm do not count."""
    alarms = [each[BEFORE:] for each in (_filtered(trial, cutoff)[1] for trial in trials) if not each[BEFORE - 1]]
    return [bool(each.any()) for each in alarms], np.array(
        [(each.argmax() + 1) / RATE for each in alarms if each.any()]
    )


def tell_detection(report: Report, monitor: Monitor, healthy: list[Trial], blurred: list[list[Trial]]) -> None:
    report.add_section(
        "Noticing the blur",
        f"A trial has {BEFORE // RATE} s of clear sight, and lasts {len(blurred[0][0]) // RATE} s. Delays are over the "
        "trials in which the alarm rose; a blur that leaves vision right raises none. False alarms are counted in "
        "healthy episodes. The filter's cut-off and our detector's patience come from other episodes.",
    )
    with report.add_figure("Figure 5: the first trial of each shape. The blur begins at 0 s.", 2, 3, 2.3) as axes:
        for ax, shape, (trial, *_) in zip(axes, PAPER_SHAPES, blurred, strict=True):
            times, (level, alarm) = np.arange(-BEFORE, len(trial) - BEFORE) / RATE, _filtered(trial, PAPER_CUTOFF)
            ax.plot(
                times,
                [np.nan if each.match is None else each.match for each in trial],
                lw=0.5,
                alpha=0.6,
                label="match",
            )
            ax.plot(times, level, label="filtered at 0.32 Hz")
            ax.plot(times, ~alarm, label="after hysteresis")
            ax.fill_between(times, -0.3, -0.2, _filtered(trial, None)[1], color="C3", lw=0, label="our alarm")
            ax.axvline(0, color="grey", ls=":")
            ax.set(title=shape, xlabel="Seconds", yticks=(0, 1), yticklabels=("differ", "agree"), ylim=(-0.35, 1.2))
        axes[2].legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    durations = monitor.durations if len(monitor.durations) else np.zeros(1)
    report.add_result("Healthy mismatches: mean length, samples", "simulated", estimate_mean([durations]), 3.3)
    report.add_result(
        "Healthy mismatches: SD of length, samples", "simulated", Estimate.exact(float(durations.std())), 9.1
    )
    report.add_result("Cut-off that follows, Hz", "simulated", Estimate.exact(monitor.cutoff), PAPER_CUTOFF)
    detectors = {"Filter at that cut-off": monitor.cutoff, "Filter at 0.32 Hz": PAPER_CUTOFF, "Our detector": None}
    for name, cutoff in detectors.items():
        noticed, delays = _delays([trial for trials in blurred for trial in trials], cutoff)
        if len(delays):
            report.add_result(f"{name}: delay, s", "simulated", estimate_mean([delays]), 2.13)
        if noticed:
            report.add_result(f"{name}: blurs noticed, %", "simulated", estimate_proportion(noticed), 66.7)
        alarms = sum(int((np.diff(_filtered(trial, cutoff)[1].astype(int)) > 0).sum()) for trial in healthy)
        minutes = sum(map(len, healthy)) / RATE / 60
        report.add_result(f"{name}: false alarms a minute", "simulated", estimate_rate(alarms, minutes))


def tell_blame(report: Report, faults: Mapping[str, list[list[Trial]]], repair: dict[str, Estimate]) -> None:
    report.add_section(
        "Which sense failed, and repairing touch",
        f"The monitor is not told which sense to trust. Touch fails with {DEAD} pads dead, or {STUCK} stuck on. "
        "For the repair it runs unattended while each shape is handled for about a minute.",
    )
    rows, right = [], []
    for fault, shapes in faults.items():
        trials = [trial for each in shapes for trial in each]
        blamed = [next((status.failed for status in trial[BEFORE:] if status.failed), None) for trial in trials]
        noticed, delays = _delays(trials, None)
        right += [name == FAULTS[fault] for name in blamed if name]
        wait = f"{delays.mean():.1f}" if len(delays) else ""
        rows.append([fault, len(trials), sum(noticed), wait, blamed.count("camera"), blamed.count("pads")])
    report.add_table(
        "A trial that was in alarm before its fault does not count as noticed",
        ["Fault", "Trials", "Noticed", "Delay, s", "Blamed on vision", "Blamed on touch"],
        rows,
    )
    if right:
        report.add_result("The right sense, when one is blamed, %", "simulated", estimate_proportion(right))
    for name, estimate in repair.items():
        report.add_result(f"Touch at 8 s, {name}, %", "simulated", estimate)


def tell_lags(report: Report, trials: list[tuple[float, Array]], healthy: list[Trial]) -> None:
    report.add_section(
        "Streams out of step",
        "The pictures come late, or the pads do, and the samples carry no times. The monitor finds the lag from how "
        "the two streams change, and holds the earlier one back.",
    )
    with report.add_figure("The lag that the monitor has found. Dotted lines are the truth.", height=2.6) as (ax,):
        for (lag, found), shape in zip(trials, PAPER_SHAPES, strict=True):
            ax.axhline(lag, ls=":", color=ax.plot(np.arange(len(found)) / RATE, found, label=shape)[0].get_color())
        ax.set(xlabel="Seconds", ylabel="Lag of the pictures, s")
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    errors = [np.abs(found[len(found) // 2 :] - lag) for lag, found in trials]
    report.add_result("Lag left in the second half of an episode, ms", "simulated", estimate_mean(errors, BLOCK, 1000))
    if waits := [np.flatnonzero(found)[0] / RATE for _, found in trials if found.any()]:
        report.add_result("Time to notice a lag, s", "simulated", estimate_mean([np.array(waits)]))
    shifted = [np.array([status.lag != 0 for status in trial]) for trial in healthy]
    report.add_result("Time that healthy streams were shifted, %", "simulated", estimate_percent(shifted, BLOCK))
