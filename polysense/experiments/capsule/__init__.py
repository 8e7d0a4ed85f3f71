"""The capsule paper: a nine-finger hand with skin, and a capsule network that classifies its tactile images."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import seeding
from polysense.core.errors import InputError
from polysense.experiments import engines
from polysense.experiments.capsule import classifiers, figures, grasps, properties, recordings, tables, tracking
from polysense.experiments.capsule.classifiers import CLASSIFIERS, NETWORKS, ImageSet, Splits
from polysense.experiments.jobs import Job, run_all
from polysense.viewer.reports.report import Report

CITATION = '"Evolutionary bionic manipulator method based on capsule network"'
GRASPS_PER_JOB = 48


@dataclass(frozen=True)
class Scale:
    """How much is simulated and trained.

    Attributes:
        images: Simulated tactile images for training, validation and test.
        image_size: Pixels along an image's side.
        steps: Of the capsule network's training on simulated images.
        real_steps: Of its training on real images.
        few_shot_steps: Of its training on a few real images.
        mujoco_lifts: Objects lifted on MuJoCo, with each grip.
        pybullet_lifts: Objects lifted on PyBullet, where that is installed.
        tracking_duration: Seconds of simulated orientation tracking.
    """

    images: tuple[int, int, int] = (7000, 2000, 1000)
    image_size: int = 32
    steps: int = 1200
    real_steps: int = 550
    few_shot_steps: int = 300
    mujoco_lifts: int = 96
    pybullet_lifts: int = 24
    tracking_duration: float = 60.0


FULL_SCALE = Scale(
    image_size=180, steps=20_000, real_steps=4000, few_shot_steps=1500, mujoco_lifts=480, pybullet_lifts=240
)


def prepare(options: Namespace) -> Callable[[], Report]:
    """Check the options and read the real data, before any long work.

    Args:
        options: Those of `polysense reproduce`.

    Returns:
        A function that runs the experiments.

    Raises:
        InputError: If an option does not apply, or the real data cannot be read.
    """
    if options.backbone:
        raise InputError("the capsule experiments train their own networks, and take no --backbone")
    scale = FULL_SCALE if options.full else Scale()
    real = recordings.read_images(options.real, scale.image_size) if options.real else None
    imu_files = tracking.find_imu_files(options.real) if options.real else []
    return partial(reproduce, scale, real, imu_files, options.seed, options.workers)


def reproduce(scale: Scale, real: Splits | None, imu_files: list[Path], seed: int, workers: int) -> Report:
    """Run every experiment of the paper.

    Args:
        scale: How much to simulate and train.
        real: Real pressure images, if there are any.
        imu_files: Recordings from the BROAD dataset.
        seed: Of the simulation and the training.
        workers: How many processes to use.

    Returns:
        The report, not yet written.
    """
    simulated = _simulate_images(scale, seed, workers)
    planned_lifts = {"mujoco": scale.mujoco_lifts, "pybullet": scale.pybullet_lifts}
    lift_counts = {engine: count for engine, count in planned_lifts.items() if engines.is_installed(engine)}

    jobs: dict[Any, Job] = {}
    for name in CLASSIFIERS:
        jobs["simulated", name] = partial(classifiers.train_and_test, name, simulated, scale.steps, seed)
    if real:
        for name in CLASSIFIERS:
            jobs["real", name] = partial(classifiers.train_and_test, name, real, scale.real_steps, seed)
    for engine, count in lift_counts.items():
        jobs["lifts", engine] = partial(grasps.lift_objects, engine, None, seed, count, scale.image_size)
    for grip in grasps.FIXED_GRIPS:
        jobs["fixed grip", grip] = partial(grasps.lift_objects, "mujoco", grip, seed, scale.mujoco_lifts)
    tracking_jobs = tracking.plan_jobs(seed, scale.tracking_duration, imu_files)
    done = run_all("Training and lifting", jobs | tracking_jobs, workers)
    trained = {name: done["simulated", name] for name in CLASSIFIERS}

    report = Report("A nine-finger hand with skin, and the capsule network that reads it", CITATION)
    figures.report_hand(report, seed)
    report.add_section(
        "Figure 6, and Tables 2 and 3",
        f"{_format_sizes(simulated)} simulated tactile images, split by object instance, of six shapes that are each "
        "soft or hard. An image is one finger's, at a random force: a 22 mm square about its centre of pressure, at "
        f"{scale.image_size} pixels a side. The paper lists no classes. Every method gets the same images and "
        "augmentation, and the best of three settings on the validation set.",
    )
    figures.report_samples(report, "Figure 6: test images, upright and rotated.", simulated["test"], columns=12)
    tables.report_classifiers(report, "simulated", trained, simulated["test"])

    if real:
        report.add_section(
            "The same on real pressure images",
            f"{_format_sizes(real)} images ({recordings.SOURCE}). There is one instance of each object, so the split "
            "is by the order of the files. Objects were pressed any way up.",
        )
        figures.report_samples(report, "Real test images, as given and rotated.", real["test"], columns=11)
        tables.report_classifiers(report, "real", {name: done["real", name] for name in CLASSIFIERS}, real["test"])
        few_shot_jobs = {
            (name, shots): partial(
                classifiers.measure_few_shot, name, trained[name].model, real, shots, scale.few_shot_steps, seed
            )
            for name in NETWORKS
            for shots in classifiers.SHOTS
        }
        tables.report_transfer(report, run_all("Transferring", few_shot_jobs, workers))

    best_network = max(NETWORKS, key=lambda name: trained[name].validation_accuracy)
    lifts = {engine: done["lifts", engine] for engine in lift_counts}
    properties.report_properties(report, lifts, trained[best_network].model)
    engines.report_missing_engines(report, planned_lifts, "lifts")
    properties.report_grips(report, lifts["mujoco"], {grip: done["fixed grip", grip] for grip in grasps.FIXED_GRIPS})
    tracking.report_tracking(report, {name: done[name] for name in tracking_jobs})
    return report


def _simulate_images(scale: Scale, seed: int, workers: int) -> Splits:
    jobs = {}
    for split, count in zip(seeding.SPLITS, scale.images, strict=True):
        numbers = range(count // grasps.IMAGES_PER_GRASP)
        for first in numbers[::GRASPS_PER_JOB]:
            batch = numbers[first : first + GRASPS_PER_JOB]
            jobs[split, first] = partial(grasps.collect_images, split, seed, batch, scale.image_size)
    done = run_all("Grasping", jobs, workers)

    splits = {}
    for split in seeding.SPLITS:
        images, labels = zip(*(batch for (name, _), batch in done.items() if name == split), strict=True)
        splits[split] = ImageSet(np.concatenate(images), np.concatenate(labels), grasps.IMAGES_PER_GRASP)
    return splits


def _format_sizes(splits: Splits) -> str:
    return " / ".join(f"{len(split.labels):,}" for split in splits.values())
