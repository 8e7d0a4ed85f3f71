"""Miralles et al. (2022): touch labels the data that vision learns from, and each sense monitors the other."""

import math
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core import seeding
from polysense.experiments.jobs import Job, run_all
from polysense.experiments.shapes import monitoring, touch, transfer, vision
from polysense.experiments.shapes.recordings import RATE, SERIES, TEST_SERIES, Series, read_series
from polysense.experiments.shapes.simulation import DEFAULT_BACKBONE, simulate_pads, simulate_video
from polysense.experiments.shapes.vision import Episodes
from polysense.recognition import PadNetwork, backbone
from polysense.viewer.reports.report import Report

INCEPTION = "timm/inception_v3.tv_in1k"
CITATION = "Miralles et al. (2022), doi:10.1038/s41598-022-07424-9"


@dataclass(frozen=True)
class Scale:
    """How much is simulated and trained. Durations are seconds of each shape.

    Attributes:
        series: The duration of a series of pads.
        training: Of the episode that vision is trained on.
        calibration: Of the episode that the monitor is calibrated on.
        test: Of the test episode.
        batch: Of one batch of retraining.
        trial: Of a fault.
        stride: Samples of the pads for each image that is trained on.
        pretrained_stride: The same for a pretrained backbone, which is far slower.
        network: The touch network, before training. None is the default `PadNetwork`.
    """

    series: float = 300
    training: float = 180
    calibration: float = 60
    test: float = 110
    batch: float = 8
    trial: float = 20
    stride: int = 4
    pretrained_stride: int = 20
    network: PadNetwork | None = None


FULL_SCALE = Scale(test=310, stride=1, pretrained_stride=1)


def prepare(options: Namespace) -> Callable[[], Report]:
    """Check the options, read the real data and load the backbone, before any long work.

    Args:
        options: Those of `polysense reproduce`.

    Returns:
        A function that runs the experiments.

    Raises:
        InputError: If the real data or the backbone cannot be read.
    """
    real = read_series(options.real) if options.real else None
    pretrained = options.backbone or (INCEPTION if options.full else None)
    backbone(pretrained or DEFAULT_BACKBONE)
    return partial(reproduce, real, FULL_SCALE if options.full else Scale(), pretrained, options.seed, options.workers)


def reproduce(real: Series | None, scale: Scale, pretrained: str | None, seed: int, workers: int) -> Report:
    """Run every experiment of the paper.

    Args:
        real: The authors' recordings, if there are any.
        scale: How much to simulate and train.
        pretrained: The name of a backbone to try beside the default one.
        seed: Of the simulation and the training.
        workers: How many processes to use.

    Returns:
        The report, not yet written.
    """
    backbones = list(dict.fromkeys([DEFAULT_BACKBONE, pretrained or DEFAULT_BACKBONE]))
    simulated, videos, real_networks = _simulate(real, scale, backbones, seed, workers)
    episodes = videos[DEFAULT_BACKBONE]

    jobs = {"simulated": _plan_touch_training(scale, seed, simulated, TEST_SERIES)}
    if real:
        jobs["mirrored"] = _plan_touch_training(scale, seed, transfer.mirror_series(simulated), None)
    touch_networks = run_all("Training touch", jobs, workers)
    teacher = touch_networks["simulated"]
    trained = run_all("Training vision", _plan_vision_training(videos, teacher, seed), workers)
    monitor = trained["monitor"]
    trials = run_all("Monitoring", _plan_monitor_trials(monitor, episodes, scale, seed), workers)

    report = Report("Six shapes, and a system that notices when it goes blind", CITATION)
    touch.report_recognition(report, simulated, teacher, real, real_networks)
    if not real:
        report.add_text("Give --real DIR to try the authors' recordings as well.")
    touch.report_handling(report, simulated, real)

    report.add_section(
        "Vision, taught by touch",
        "From here on all is simulated, and touch is the network. Each image is labelled with touch's prediction from "
        "the last 8 s. Training, retraining, calibration and testing each have episodes of their own.",
    )
    suffixes = {name: "" if name == DEFAULT_BACKBONE else f" ({name})" for name in backbones}
    for name, suffix in suffixes.items():
        vision.report_vision(report, videos[name], teacher, trained[name, "paper"], suffix)
    monitoring.report_detection(report, monitor, trials["healthy"], trials["blurred"])

    report.add_section(
        "Learning to see again",
        "The paper retrains on each batch alone. We label a batch with touch's commonest prediction since the shape "
        "was picked up, and rehearse earlier images beside it, both as they were and as they would look now. "
        "Each way is measured against its own accuracy on clear images.",
    )
    for name, suffix in suffixes.items():
        vision.report_recovery(report, trained[name, "paper"], trained[name, "ours"], suffix)
    monitoring.report_isolation(report, {fault: trials[fault] for fault in monitoring.FAULTS}, trials["repair"])
    monitoring.report_lags(report, trials["lags"], trials["healthy"])
    vision.report_occlusion(report, episodes, trained["hands later"], trained["hands always"])
    if real:
        touch.report_transfer(report, simulated, touch_networks["mirrored"], real)
    return report


class _Simulation(NamedTuple):
    pads: Series
    videos: dict[str, Episodes]  # by backbone
    real_networks: dict[int, Any]  # by the real series that each was trained without


def _simulate(real: Series | None, scale: Scale, backbones: list[str], seed: int, workers: int) -> _Simulation:
    """Simulate every episode. The networks for the real recordings need none of them, so they are trained meanwhile."""
    jobs: dict[Any, Job] = {}
    if real:
        jobs |= {("real", number): _plan_touch_training(scale, seed, real, number) for number in SERIES}
    for name in reversed(backbones):  # a pretrained one takes longest
        for purpose, (duration, strides) in _plan_videos(scale, name).items():
            for shape in PAPER_SHAPES:
                episode_seed = seeding.derive(seed, purpose)
                jobs[name, purpose, shape] = partial(simulate_video, shape, duration, episode_seed, strides, name)
    for number in SERIES:
        for shape in PAPER_SHAPES:
            jobs[number, shape] = partial(simulate_pads, shape, scale.series, seeding.derive(seed, number))
    done = run_all("Simulating", jobs, workers)

    pads = {number: [done[number, shape] for shape in PAPER_SHAPES] for number in SERIES}
    videos = {
        name: {purpose: [done[name, purpose, shape] for shape in PAPER_SHAPES] for purpose in _plan_videos(scale, name)}
        for name in backbones
    }
    return _Simulation(pads, videos, {number: done["real", number] for number in SERIES} if real else {})


def _plan_videos(scale: Scale, backbone_name: str) -> dict[str, tuple[float, dict[str, int]]]:
    """By purpose, an episode's duration in s and each view's stride."""
    retraining = vision.SETTLING_SAMPLES / RATE + vision.BATCHES * scale.batch
    if backbone_name != DEFAULT_BACKBONE:
        stride = scale.pretrained_stride
        return {
            "test": (scale.test, {"clear": stride, "blurred": stride}),
            "training": (scale.training, {"clear": stride}),
            "retraining": (retraining, {"blurred": stride}),
        }
    stride = scale.stride
    return {
        "test": (scale.test, {"clear": 1, "blurred": 1, "hands": 1}),
        "training": (scale.training, {"clear": stride, "hands": stride}),
        "retraining": (retraining, {"clear": 1, "blurred": math.ceil(stride / 2), "hands": stride}),
        "calibration": (scale.calibration, {"clear": 1}),
    }


def _plan_touch_training(scale: Scale, seed: int, series: Series, held_out: int | None) -> Job:
    network = replace(scale.network or PadNetwork(), seed=seed)
    return partial(touch.fit_without_series, network, series, held_out)


def _plan_vision_training(videos: dict[str, Episodes], teacher: Any, seed: int) -> dict[Any, Job]:
    episodes = videos[DEFAULT_BACKBONE]
    retrain = partial(vision.train_and_retrain, teacher=teacher, seed=seed)
    jobs: dict[Any, Job] = {"monitor": partial(monitoring.calibrate_monitor, episodes, teacher, seed)}
    for name, backbone_episodes in videos.items():
        jobs[name, "ours"] = partial(retrain, backbone_episodes, "clear", "blurred", ours=True)
        jobs[name, "paper"] = partial(retrain, backbone_episodes, "clear", "blurred", ours=False)
    jobs["hands later"] = partial(retrain, episodes, "clear", "hands", ours=True)
    jobs["hands always"] = partial(retrain, episodes, "hands", "hands", ours=True)
    return jobs


def _plan_monitor_trials(monitor: Any, episodes: Episodes, scale: Scale, seed: int) -> dict[str, Job]:
    test = episodes["test"]
    jobs: dict[str, Job] = {
        "repair": partial(monitoring.run_touch_repair, monitor, episodes, seed),
        "healthy": partial(monitoring.run_healthy_trials, monitor, test),
        "lags": partial(monitoring.run_lag_trials, monitor, test),
    }
    for fault in monitoring.FAULTS:
        jobs[fault] = partial(monitoring.run_fault_trials, monitor, test, fault, round(scale.trial * RATE))
    return jobs
