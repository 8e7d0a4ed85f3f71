"""Liu et al. (2022): naming objects by touch and smell, and finding a person under rubble."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from polysense.core.errors import InputError
from polysense.experiments.jobs import run_all
from polysense.experiments.star_nose import episodes, recordings, rescues, results, senses, trials
from polysense.viewer.reports.report import Report

CITATION = "Liu, Zhang, Wang et al. (2022), doi:10.1038/s41467-021-27672-z"


@dataclass(frozen=True)
class Scale:
    episodes: int = 2750
    each: int = 20  # samples from an episode
    few: int = 40  # episodes at each level of a hazard
    steps: int = 2000  # of a BOT network's training
    scenes: int = 6
    settings: tuple[str, ...] = ("PyBullet",)  # of the rescues


def prepare(options: Namespace) -> Callable[[], Report]:
    if options.backbone:
        raise InputError("the star-nose experiments use no camera, and so no --backbone")
    real = recordings.read_trials(options.real) if options.real else None
    scale = Scale(5500, 10, 200, 7000, 50, tuple(rescues.SETTINGS)) if options.full else Scale()
    return partial(reproduce, scale, real, options.seed, options.workers)


def reproduce(scale: Scale, real: list[recordings.Trial] | None, seed: int, workers: int) -> Report:
    sets = episodes.simulate_plans(episodes.plans_for(scale.episodes, scale.few), scale.each, seed, workers)
    jobs: dict[Any, Callable[[], Any]] = {
        name: partial(trials.tried, name, sets, scale.steps, seed) for name in reversed(trials.PAPER)
    }
    for name in scale.settings:
        for n in range(scale.scenes):
            jobs[name, n] = partial(
                rescues.run_rescue, rescues.SETTINGS[name], seed, n, (name, n) == (scale.settings[0], 0)
            )
    jobs["few"] = partial(trials.tried, "smell", sets, scale.steps // 4, seed, few=True)
    jobs["maps"] = partial(senses.embedded, sets["test"], seed)
    done = run_all(
        "Training and rescuing", jobs | (recordings.jobs(real, scale.steps // 4, seed) if real else {}), workers
    )

    report = Report("A hand that finds people by touch and smell", CITATION)
    senses.tell_sensors(report, seed)
    senses.tell_embeddings(report, *done["maps"])
    tried, count = {name: done[name] for name in trials.PAPER}, len(sets["train"].labels) + len(sets["test"].labels)
    results.tell_accuracy(report, tried, done["few"], (count, count // scale.each))
    results.tell_hazards(report, tried)
    results.tell_doubts(report, tried)
    if real:
        recordings.tell(report, real, done)
    rescues.tell(report, {name: [done[name, n] for n in range(scale.scenes)] for name in scale.settings})
    return report
