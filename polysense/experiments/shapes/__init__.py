"""Miralles et al. (2022): touch teaches vision, and the two watch each other."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core import seeding
from polysense.experiments.jobs import run_all
from polysense.experiments.shapes import sight, touch, transfer, watching
from polysense.experiments.shapes.recordings import RATE, SERIES, Series, read_series
from polysense.experiments.shapes.simulation import filmed, simulate_pads
from polysense.recognition import PadNetwork, backbone
from polysense.viewer.reports.report import Report

INCEPTION = "timm/inception_v3.tv_in1k"
CITATION = "Miralles et al. (2022), doi:10.1038/s41598-022-07424-9"


@dataclass(frozen=True)
class Scale:
    """Seconds of each shape, and how many samples there are to each picture that is trained on."""

    series: float = 300
    training: float = 180
    calibration: float = 60
    test: float = 110
    batch: float = 8  # of retraining
    trial: float = 20  # of a fault
    stride: int = 4
    pretrained_stride: int = 20
    network: PadNetwork | None = None


def prepare(options: Namespace) -> Callable[[], Report]:
    """Check what the user gave, before any long work."""
    real, pretrained = (
        options.real and read_series(options.real),
        options.backbone or (INCEPTION if options.full else None),
    )
    backbone(pretrained or "polar")
    scale = Scale(test=310, stride=1, pretrained_stride=1) if options.full else Scale()
    return partial(reproduce, real, scale, pretrained, options.seed, options.workers)


def _filming(scale: Scale, seed: int, seeing: str) -> dict[Any, Callable[[], Any]]:
    retraining = sight.SETTLING / RATE + sight.BATCHES * scale.batch
    few, fewer = scale.stride, scale.pretrained_stride
    plans = {
        "test": (scale.test, {"clear": 1, "blurred": 1, "hands": 1}),
        "training": (scale.training, {"clear": few, "hands": few}),
        "retraining": (retraining, {"clear": 1, "blurred": -(-few // 2), "hands": few}),
        "calibration": (scale.calibration, {"clear": 1}),
    }
    if seeing != "polar":
        views = {"test": ("clear", "blurred"), "training": ("clear",), "retraining": ("blurred",)}
        plans = {use: (plans[use][0], dict.fromkeys(each, fewer)) for use, each in views.items()}
    return {
        (seeing, use, shape): partial(filmed, shape, seconds, seeding.derive(seed, use), strides, seeing)
        for use, (seconds, strides) in plans.items()
        for shape in PAPER_SHAPES
    }


def reproduce(real: Series | None, scale: Scale, pretrained: str | None, seed: int, workers: int) -> Report:
    backbones = ["polar", *([pretrained] if pretrained and pretrained != "polar" else [])]

    def network(series: Series, held_out: int) -> Callable[[], Any]:
        return partial(touch.fit_without_series, replace(scale.network or PadNetwork(), seed=seed), series, held_out)

    jobs: dict[Any, Callable[[], Any]] = {("fold", number): network(real, number) for number in SERIES} if real else {}
    for seeing in backbones[::-1]:
        jobs |= _filming(scale, seed, seeing)
    jobs |= {
        (n, s): partial(simulate_pads, s, scale.series, seeding.derive(seed, n)) for n in SERIES for s in PAPER_SHAPES
    }
    done = run_all("Simulating", jobs, workers)
    simulated = {number: [done[number, shape] for shape in PAPER_SHAPES] for number in SERIES}
    films: dict[str, sight.Episodes] = {seeing: {} for seeing in backbones}
    for seeing, use, shape in (key for key in jobs if len(key) == 3):
        films[seeing].setdefault(use, []).append(done[seeing, use, shape])

    jobs = {"felt": network(simulated, 4), **({"mirrored": network(transfer.mirrored(simulated), 0)} if real else {})}
    done |= run_all("Training touch", jobs, workers)
    feeling, episodes = done["felt"], films["polar"]
    jobs = {
        "monitor": partial(watching.calibrated, episodes, feeling, seed),
        **{
            (s, ours): partial(sight.course, films[s], "blurred", feeling, ours, seed)
            for s in films
            for ours in (True, False)
        },
        "late": partial(sight.course, episodes, "hands", feeling, True, seed),
        "always": partial(sight.course, episodes, "hands", feeling, True, seed, "hands"),
    }
    done |= run_all("Training vision", jobs, workers)
    monitor, test = done["monitor"], episodes["test"]
    jobs = {
        "repair": partial(watching.touch_repair, monitor, episodes, seed),
        "healthy": partial(watching.healthy_trials, monitor, test),
        "lags": partial(watching.lag_trials, monitor, test),
        **{
            fault: partial(watching.fault_trials, monitor, test, fault, round(scale.trial * RATE))
            for fault in watching.FAULTS
        },
    }
    done |= run_all("Watching", jobs, workers)

    report = Report("Six shapes, and a system that notices when it goes blind", CITATION)
    touch.tell_recognition(report, simulated, feeling, real, {n: done["fold", n] for n in SERIES if real})
    if not real:
        report.add_text("Give --real DIR to try the authors' recordings as well.")
    touch.tell_handling(report, simulated, real)
    report.add_section(
        "Vision, taught by touch",
        "From here on all is simulated, and touch is the network. Each picture is labelled with touch's verdict on "
        "the last 8 s. Training, retraining, calibration and testing each have episodes of their own.",
    )
    suffixes = {seeing: "" if seeing == "polar" else f" ({seeing})" for seeing in films}
    for seeing, suffix in suffixes.items():
        sight.tell_vision(report, films[seeing], feeling, done[seeing, False], suffix)
    watching.tell_detection(report, monitor, done["healthy"], done["blurred"])
    report.add_section(
        "Learning to see again",
        "The paper retrains on each batch alone. We label a batch with touch's commonest verdict since the shape was "
        "picked up, and go over earlier pictures beside it, both as they were and as they would look now. "
        "Each way is measured against its own clear sight.",
    )
    for seeing, suffix in suffixes.items():
        sight.tell_recovery(report, done[seeing, False], done[seeing, True], suffix)
    watching.tell_blame(report, {fault: done[fault] for fault in watching.FAULTS}, done["repair"])
    watching.tell_lags(report, done["lags"], done["healthy"])
    sight.tell_hands(report, episodes, done["late"], done["always"])
    if real:
        touch.tell_transfer(report, simulated, done["mirrored"], real)
    return report
