"""The monitor at work, sample by sample: fault detection (Figure 5), fault isolation, repair, and time alignment."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.experiments.shapes.recordings import RATE
from polysense.experiments.shapes.simulation import Video
from polysense.experiments.shapes.touch import BOOTSTRAP_BLOCK, WINDOW, score_windows
from polysense.experiments.shapes.vision import SETTLING_SAMPLES, Episodes, train_vision
from polysense.recognition import Monitor, Sense, Status
from polysense.recognition.molyneux import Butterworth
from polysense.viewer.reports.estimates import (
    Estimate,
    estimate_mean,
    estimate_percent,
    estimate_proportion,
    estimate_rate,
)
from polysense.viewer.reports.report import Report, add_side_legend

Trial = list[Status]  # the monitor's status after each sample

PAPER_CUTOFF = 0.32  # Hz
PAPER_MISMATCH_MEAN = 3.3  # samples
PAPER_MISMATCH_SD = 9.1  # samples
PAPER_DELAY = 2.13  # s
PAPER_DETECTION_RATE = 66.7  # %
FAULT_ONSET = 10 * RATE  # samples into a trial
FAULTS = {"blurred": "camera", "hands": "camera", "dead": "pads", "stuck": "pads"}  # and the sense that each afflicts
DEAD_PADS = 12
STUCK_PADS = 6
LAGS = (-2.0, -0.5, 0.2, 0.5, 1.0, 2.5)  # s by which the images are late, one for each shape


class LagTrial(NamedTuple):
    """An episode whose streams are out of step.

    Attributes:
        true_lag: Seconds by which the images are late.
        estimates: (samples,) the monitor's estimate of that after each sample.
    """

    true_lag: float
    estimates: Array


def calibrate_monitor(episodes: Episodes, teacher: Any, seed: int) -> Monitor:
    """Train vision, and calibrate a monitor of the two senses on healthy episodes.

    Args:
        episodes: Its `training` and `calibration` episodes are used.
        teacher: The touch classifier.
        seed: Of vision's training.

    Returns:
        A monitor that detects faults, and does not retrain.
    """
    vision = train_vision(episodes, "clear", teacher, ours=True, seed=seed)
    senses = {"pads": Sense(teacher, window=WINDOW), "camera": Sense(vision)}
    healthy = (_pair_streams(video.pads, video.features["clear"]) for video in episodes["calibration"])
    return Monitor(senses, RATE, batches=0).calibrate(healthy)


def _pair_streams(pads: Array, frames: Array) -> Iterator[dict[str, Array]]:
    return ({"pads": sample, "camera": frame} for sample, frame in zip(pads, frames, strict=False))


def _run_monitor(monitor: Monitor, pads: Array, frames: Array) -> Trial:
    monitor.reset()
    return [monitor.update(observation) for observation in _pair_streams(pads, frames)]


def _inject_pad_fault(pads: Array, fault: str, seed: int) -> Array:
    """The pads with some of them `dead` or `stuck` on. A fault of the camera leaves them as they are."""
    ranks = np.random.default_rng(seed).permutation(pads.shape[1])
    if fault == "dead":
        return pads & (ranks >= DEAD_PADS)
    if fault == "stuck":
        return pads | (ranks < STUCK_PADS)
    return pads


def run_healthy_trials(monitor: Monitor, test: list[Video]) -> list[Trial]:
    """Monitor whole episodes with no fault.

    Args:
        monitor: The calibrated monitor, which is not changed.
        test: An episode of each shape.

    Returns:
        A trial for each.
    """
    return [_run_monitor(deepcopy(monitor), video.pads, video.features["clear"]) for video in test]


def run_fault_trials(monitor: Monitor, test: list[Video], fault: str, length: int) -> list[list[Trial]]:
    """Monitor stretches that start healthy, and have a fault from `FAULT_ONSET` on.

    Args:
        monitor: The calibrated monitor, which is not changed.
        test: An episode of each shape.
        fault: One of `FAULTS`.
        length: Samples that the fault lasts.

    Returns:
        For each shape, as many trials as fit without their faulty parts overlapping.
    """
    faulty_view = fault if FAULTS[fault] == "camera" else "clear"

    def run_trial(video: Video, onset: int) -> Trial:
        before = slice(onset - FAULT_ONSET, onset)
        after = slice(onset, onset + length)
        pads = np.concatenate([video.pads[before], _inject_pad_fault(video.pads[after], fault, seed=onset)])
        frames = np.concatenate([video.features["clear"][before], video.features[faulty_view][after]])
        return _run_monitor(deepcopy(monitor), pads, frames)

    return [
        [run_trial(video, onset) for onset in range(FAULT_ONSET, len(video.pads) - length + 1, length)]
        for video in test
    ]


def run_touch_repair(monitor: Monitor, episodes: Episodes, seed: int) -> dict[str, Estimate]:
    """Kill half the pads, and handle the shapes in turn until vision has retrained touch on a batch of each.

    Args:
        monitor: The calibrated monitor, which is not changed.
        episodes: Its `retraining` and `test` episodes are used.
        seed: Chooses the pads.

    Returns:
        Touch's accuracy in %, by condition.
    """
    retraining = episodes["retraining"]
    monitor = deepcopy(monitor)
    monitor.batch = (len(retraining[0].pads) - SETTLING_SAMPLES) / RATE
    monitor.batches = len(PAPER_SHAPES)
    classifier = monitor.senses["pads"].classifier  # which the monitor retrains in place
    intact = [video.pads for video in episodes["test"]]
    damaged = [_inject_pad_fault(pads, "dead", seed) for pads in intact]

    scores = {"all pads": score_windows(classifier, intact), "half the pads dead": score_windows(classifier, damaged)}
    for video in retraining * 2:
        if monitor.lessons < monitor.batches:
            _run_monitor(monitor, _inject_pad_fault(video.pads, "dead", seed), video.features["clear"])
    scores["half dead, after repair from vision"] = score_windows(classifier, damaged)
    scores["all pads, after that repair"] = score_windows(classifier, intact)
    return {condition: estimate_percent(correct, BOOTSTRAP_BLOCK) for condition, correct in scores.items()}


def run_lag_trials(monitor: Monitor, test: list[Video]) -> list[LagTrial]:
    """Monitor each shape with one of the `LAGS` between its streams.

    Args:
        monitor: The calibrated monitor, which is not changed.
        test: An episode of each shape.

    Returns:
        A trial for each.
    """
    trials = []
    for lag, video in zip(LAGS, test, strict=True):
        shift = round(lag * RATE)
        pads = video.pads[max(shift, 0) :]
        frames = video.features["clear"][max(-shift, 0) :]
        statuses = _run_monitor(deepcopy(monitor), pads, frames)
        trials.append(LagTrial(lag, np.array([status.lag for status in statuses])))
    return trials


def _apply_paper_filter(trial: Trial, cutoff: float) -> tuple[Array, Array]:
    """The level and the alarm at each sample, from the paper's low-pass filter on the monitor's matches."""
    detector = Butterworth(cutoff, RATE)
    levels = []
    alarms = []
    for status in trial:
        alarms.append(detector.update(status.match is not False))
        levels.append(detector.level)
    return np.array(levels), np.array(alarms)


def _compute_alarms(trial: Trial, cutoff: float | None) -> Array:
    """(samples,) the alarm of the paper's filter, or with no `cutoff` the monitor's own."""
    if cutoff is None:
        return np.array([status.alarm for status in trial])
    return _apply_paper_filter(trial, cutoff)[1]


def _measure_detection(trials: list[Trial], cutoff: float | None) -> tuple[list[bool], Array]:
    """Whether each fault was detected, and the delay in s of those that were. A trial already in alarm is left out."""
    detected = []
    delays = []
    for trial in trials:
        alarms = _compute_alarms(trial, cutoff)
        if alarms[FAULT_ONSET - 1]:
            continue
        after_onset = alarms[FAULT_ONSET:]
        detected.append(bool(after_onset.any()))
        if detected[-1]:
            delays.append((after_onset.argmax() + 1) / RATE)
    return detected, np.array(delays)


def _count_alarms(trial: Trial, cutoff: float | None) -> int:
    alarms = _compute_alarms(trial, cutoff)
    return int((alarms[1:] > alarms[:-1]).sum())


def _plot_trial(ax: Any, shape: str, trial: Trial) -> None:
    times = (np.arange(len(trial)) - FAULT_ONSET) / RATE
    matches = [np.nan if status.match is None else status.match for status in trial]
    levels, alarms = _apply_paper_filter(trial, PAPER_CUTOFF)
    ax.plot(times, matches, lw=0.5, alpha=0.6, label="match")
    ax.plot(times, levels, label=f"filtered at {PAPER_CUTOFF} Hz")
    ax.plot(times, ~alarms, label="after hysteresis")
    ax.fill_between(times, -0.3, -0.2, where=_compute_alarms(trial, None), color="C3", lw=0, label="our alarm")
    ax.axvline(0, color="grey", ls=":")
    ax.set(title=shape, xlabel="Seconds", yticks=(0, 1), yticklabels=("differ", "agree"), ylim=(-0.35, 1.2))


def report_detection(report: Report, monitor: Monitor, healthy: list[Trial], blurred: list[list[Trial]]) -> None:
    """Add Figure 5, and each detector's delay, detection rate and false alarms.

    Args:
        report: The report to add to.
        monitor: The calibrated monitor.
        healthy: From `run_healthy_trials`.
        blurred: From `run_fault_trials`, with the blur.
    """
    report.add_section(
        "Detecting the blur",
        f"A trial has {FAULT_ONSET // RATE} s of clear images, and lasts {len(blurred[0][0]) // RATE} s. Delays are "
        "over the trials in which the alarm rose; a blur that leaves vision right raises none. False alarms are "
        "counted in healthy episodes. The filter's cut-off and our detector's patience come from other episodes.",
    )
    with report.add_figure("Figure 5: the first trial of each shape. The blur begins at 0 s.", 2, 3, 2.3) as axes:
        for ax, shape, trials in zip(axes, PAPER_SHAPES, blurred, strict=True):
            _plot_trial(ax, shape, trials[0])
        add_side_legend(axes[2])

    durations = monitor.durations if len(monitor.durations) else np.zeros(1)
    for metric, estimate, published in (
        ("Healthy mismatches: mean length, samples", estimate_mean([durations]), PAPER_MISMATCH_MEAN),
        ("Healthy mismatches: SD of length, samples", Estimate.exact(float(durations.std())), PAPER_MISMATCH_SD),
        ("Cut-off that follows, Hz", Estimate.exact(monitor.cutoff), PAPER_CUTOFF),
    ):
        report.add_result(metric, "simulated", estimate, published)

    blurred_trials = [trial for trials in blurred for trial in trials]
    healthy_minutes = sum(map(len, healthy)) / RATE / 60
    report.add_result("Healthy time watched, minutes", "simulated", Estimate.exact(healthy_minutes), shown=False)
    detectors = {"Filter at that cut-off": monitor.cutoff, "Filter at 0.32 Hz": PAPER_CUTOFF, "Our detector": None}
    for name, cutoff in detectors.items():
        detected, delays = _measure_detection(blurred_trials, cutoff)
        if len(delays):
            report.add_result(f"{name}: delay, s", "simulated", estimate_mean([delays]), PAPER_DELAY)
        if detected:
            detection_rate = estimate_proportion(detected)
            report.add_result(f"{name}: blurs noticed, %", "simulated", detection_rate, PAPER_DETECTION_RATE)
        false_alarms = sum(_count_alarms(trial, cutoff) for trial in healthy)
        report.add_result(f"{name}: false alarms", "simulated", Estimate.exact(float(false_alarms)), shown=False)
        report.add_result(f"{name}: false alarms a minute", "simulated", estimate_rate(false_alarms, healthy_minutes))


def report_isolation(report: Report, faults: Mapping[str, list[list[Trial]]], repair: dict[str, Estimate]) -> None:
    """Add which sense the monitor blamed for each fault, and how well it repaired touch.

    Args:
        report: The report to add to.
        faults: From `run_fault_trials`, by fault.
        repair: From `run_touch_repair`.
    """
    report.add_section(
        "Which sense failed, and repairing touch",
        f"The monitor is not told which sense to trust. Touch fails with {DEAD_PADS} pads dead, or {STUCK_PADS} stuck "
        "on. For the repair it runs unattended while each shape is handled for about a minute.",
    )
    rows = []
    correct = []
    for fault, trials_by_shape in faults.items():
        trials = [trial for shape_trials in trials_by_shape for trial in shape_trials]
        blamed = [next((status.failed for status in trial[FAULT_ONSET:] if status.failed), None) for trial in trials]
        correct += [sense == FAULTS[fault] for sense in blamed if sense]
        detected, delays = _measure_detection(trials, None)
        mean_delay = f"{delays.mean():.1f}" if len(delays) else ""
        rows.append([fault, len(trials), sum(detected), mean_delay, blamed.count("camera"), blamed.count("pads")])
    report.add_table(
        "A trial that was in alarm before its fault does not count as detected",
        ["Fault", "Trials", "Detected", "Delay, s", "Blamed on vision", "Blamed on touch"],
        rows,
    )
    if correct:
        report.add_result("The right sense, when one is blamed, %", "simulated", estimate_proportion(correct))
    for condition, accuracy in repair.items():
        report.add_result(f"Touch at 8 s, {condition}, %", "simulated", accuracy)


def report_lags(report: Report, trials: list[LagTrial], healthy: list[Trial]) -> None:
    """Add how well the monitor aligns streams that are out of step.

    Args:
        report: The report to add to.
        trials: From `run_lag_trials`.
        healthy: From `run_healthy_trials`.
    """
    report.add_section(
        "Streams out of step",
        "The images come late, or the pads do, and the samples carry no times. The monitor estimates the lag from how "
        "the two streams change, and holds the earlier one back.",
    )
    with report.add_figure("The monitor's estimate of the lag. Dotted lines are the truth.", height=2.6) as (ax,):
        for trial, shape in zip(trials, PAPER_SHAPES, strict=True):
            (line,) = ax.plot(np.arange(len(trial.estimates)) / RATE, trial.estimates, label=shape)
            ax.axhline(trial.true_lag, ls=":", color=line.get_color())
        ax.set(xlabel="Seconds", ylabel="Lag of the images, s")
        add_side_legend(ax)

    errors = [np.abs(estimates[len(estimates) // 2 :] - true_lag) for true_lag, estimates in trials]
    residual_lag = estimate_mean(errors, BOOTSTRAP_BLOCK, scale=1000)
    report.add_result("Lag left in the second half of an episode, ms", "simulated", residual_lag)
    delays = [np.flatnonzero(trial.estimates)[0] / RATE for trial in trials if trial.estimates.any()]
    if delays:
        report.add_result("Time to notice a lag, s", "simulated", estimate_mean([np.array(delays)]))
    shifted = [np.array([status.lag != 0 for status in trial]) for trial in healthy]
    report.add_result(
        "Time that healthy streams were shifted, %", "simulated", estimate_percent(shifted, BOOTSTRAP_BLOCK)
    )
