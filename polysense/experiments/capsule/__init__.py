"""The capsule paper: a nine-finger hand with skin, and a capsule network that reads its prints."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import seeding
from polysense.core.errors import InputError
from polysense.experiments.capsule import classifiers as contest
from polysense.experiments.capsule import figures, grasps, recordings, tables, tracking
from polysense.experiments.capsule import properties as measures
from polysense.experiments.capsule.classifiers import Pictures
from polysense.experiments.jobs import run_all
from polysense.viewer.reports.report import Report

CITATION = '"Evolutionary bionic manipulator method based on capsule network"'
ENGINES, BATCH = ("mujoco", "pybullet"), 48
NETWORKS = ("Capsule network", "ResNet")


@dataclass(frozen=True)
class Scale:
    pictures: tuple[int, int, int] = (7000, 2000, 1000)
    side: int = 32
    steps: int = 1200
    real_steps: int = 550
    few_steps: int = 300
    lifts: tuple[int, int] = (96, 24)  # on each engine
    seconds: float = 60.0  # of tracking


def prepare(options: Namespace) -> Callable[[], Report]:
    if options.backbone:
        raise InputError("the capsule experiments train their own networks, and take no --backbone")
    scale = (
        Scale(side=180, steps=20_000, real_steps=4000, few_steps=1500, lifts=(480, 240)) if options.full else Scale()
    )
    real = recordings.read_images(options.real, scale.side) if options.real else None
    imus = tracking.find_imu_files(options.real) if options.real else []
    return partial(reproduce, scale, real, imus, options.seed, options.workers)


def simulated(scale: Scale, seed: int, workers: int) -> dict[str, Pictures]:
    instances = {
        split: range(count // grasps.EACH) for split, count in zip(seeding.SPLITS, scale.pictures, strict=True)
    }
    jobs = {
        (split, first): partial(grasps.printed, split, seed, numbers[first:][:BATCH], scale.side)
        for split, numbers in instances.items()
        for first in numbers[::BATCH]
    }
    done = run_all("Grasping", jobs, workers)
    parts = {split: zip(*(each for key, each in done.items() if key[0] == split), strict=True) for split in instances}
    return {
        split: Pictures(np.concatenate(next(each)), np.concatenate(next(each)), grasps.EACH)
        for split, each in parts.items()
    }


def reproduce(scale: Scale, real: dict[str, Pictures] | None, imus: list[Path], seed: int, workers: int) -> Report:
    sets, names = simulated(scale, seed, workers), list(contest.contestants(scale.side))
    jobs: dict[Any, Callable[[], Any]] = {
        name: partial(contest.entered, name, sets, scale.steps, seed) for name in names
    }
    jobs |= {("real", name): partial(contest.entered, name, real, scale.real_steps, seed) for name in names if real}
    tracks = {
        "All cameras": partial(tracking.track_simulated_hand, seed, scale.seconds),
        "One camera blocked": partial(tracking.track_simulated_hand, seed, scale.seconds, True),
        **{f"BROAD {path.stem.split('_')[0]}": partial(tracking.track_real_imu, path) for path in imus},
    }
    done = run_all("Training and lifting", jobs | grasps.jobs(ENGINES, scale.lifts, seed, scale.side) | tracks, workers)

    report = Report("A nine-finger hand with skin, and the capsule network that reads it", CITATION)
    figures.tell_hand(report, seed)
    report.add_section(
        "Figure 6, and Tables 2 and 3",
        f"{' / '.join(f'{len(each.labels):,}' for each in sets.values())} simulated prints, split by object instance, "
        "of six shapes that are each soft or hard. A print is one finger's, at a random force: a 22 mm square about "
        f"its centre, at {scale.side} pixels a side. The paper lists no classes. Every method gets the same pictures "
        "and augmentation, and the best of three settings on the validation set.",
    )
    figures.tell_samples(report, "Figure 6: test prints, upright and turned.", sets["test"], 12)
    tables.tell_contest(report, "simulated", {name: done[name] for name in names}, sets["test"])
    if real:
        report.add_section(
            "The same on real pressure images",
            f"{' / '.join(str(len(each.labels)) for each in real.values())} pictures ({recordings.SOURCE}). There is "
            "one instance of each object, so the split is by the order of the files. Objects were pressed any way up.",
        )
        figures.tell_samples(report, "Real test pictures, as given and turned.", real["test"], 11)
        tables.tell_contest(report, "real", {name: done["real", name] for name in names}, real["test"])
        few = {
            (name, shots): partial(contest.few_shot, name, done[name].model, real, shots, scale.few_steps, seed)
            for name in NETWORKS
            for shots in contest.SHOTS
        }
        tables.tell_transfer(report, run_all("Transferring", few, workers))
    best = max((done[name] for name in NETWORKS), key=lambda entry: entry.validation).model
    measures.tell_properties(report, {engine: done[engine, None] for engine in ENGINES}, best)
    measures.tell_grips(report, {grip: done[ENGINES[0], grip] for grip in (None, *grasps.GRIPS)})
    tracking.tell(report, {name: done[name] for name in tracks})
    return report
