"""Liu et al. (2022): classifying objects by touch and smell, and finding a person under rubble."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from polysense.core.errors import InputError
from polysense.experiments import engines
from polysense.experiments.jobs import Job, run_all
from polysense.experiments.star_nose import episodes, evaluation, recordings, rescues, results, senses
from polysense.viewer.reports.report import Report

CITATION = "Liu, Zhang, Wang et al. (2022), doi:10.1038/s41467-021-27672-z"


@dataclass(frozen=True)
class Scale:
    """How much is simulated and trained.

    Attributes:
        episodes: In the dataset, for training and test together.
        samples_per_episode: How many samples are drawn from each.
        hazard_episodes: Test episodes at each level of a hazard.
        steps: Of a BOT network's training.
        scenes: Rescues with each setting.
        rescue_settings: Names from `rescues.SETTINGS`. Those whose engine is not installed are left out.
    """

    episodes: int = 2750
    samples_per_episode: int = 20
    hazard_episodes: int = 40
    steps: int = 2000
    scenes: int = 6
    rescue_settings: tuple[str, ...] = ("MuJoCo", "PyBullet")


FULL_SCALE = Scale(
    episodes=5500,
    samples_per_episode=10,
    hazard_episodes=200,
    steps=7000,
    scenes=50,
    rescue_settings=tuple(rescues.SETTINGS),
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
        raise InputError("the star-nose experiments use no camera, and so no --backbone")
    real = recordings.read_trials(options.real) if options.real else None
    return partial(reproduce, FULL_SCALE if options.full else Scale(), real, options.seed, options.workers)


def reproduce(scale: Scale, real: list[recordings.Trial] | None, seed: int, workers: int) -> Report:
    """Run every experiment of the paper.

    Args:
        scale: How much to simulate and train.
        real: The authors' odour recordings, if there are any.
        seed: Of the simulation and the training.
        workers: How many processes to use.

    Returns:
        The report, not yet written.
    """
    plans = episodes.plan_dataset(scale.episodes, scale.hazard_episodes)
    sets = episodes.simulate_plans(plans, scale.samples_per_episode, seed, workers)
    rescue_engines = {name: rescues.SETTINGS[name].engine for name in scale.rescue_settings}
    settings = [name for name, engine in rescue_engines.items() if engines.is_installed(engine)]
    small_data_steps = scale.steps // 4

    jobs: dict[Any, Job] = {}
    for name in reversed(evaluation.PAPER_ACCURACY):
        jobs[name] = partial(evaluation.train_and_test, name, sets, scale.steps, seed)
    for name in settings:
        for scene in range(scale.scenes):
            record_video = name == settings[0] and scene == 0
            jobs[name, scene] = partial(rescues.run_rescue, rescues.SETTINGS[name], seed, scene, record_video)
    jobs["few-shot"] = partial(evaluation.train_and_test, "smell", sets, small_data_steps, seed, few_shot=True)
    jobs["embeddings"] = partial(senses.compute_embeddings, sets["test"], seed)
    real_jobs = recordings.plan_jobs(real, small_data_steps, seed) if real else {}
    done = run_all("Training and rescuing", jobs | real_jobs, workers)

    report = Report("A hand that finds people by touch and smell", CITATION)
    senses.report_sensors(report, seed)
    senses.report_embeddings(report, done["embeddings"])
    evaluations = {name: done[name] for name in evaluation.PAPER_ACCURACY}
    sample_count = len(sets["train"].labels) + len(sets["test"].labels)
    episode_count = sample_count // scale.samples_per_episode
    results.report_accuracy(report, evaluations, done["few-shot"], sample_count, episode_count)
    results.report_hazards(report, evaluations)
    results.report_warnings(report, evaluations)
    if real:
        recordings.report_recordings(report, real, {key: done[key] for key in real_jobs})
    rescues.report_rescues(report, {name: [done[name, scene] for scene in range(scale.scenes)] for name in settings})
    engines.report_missing_engines(report, rescue_engines.values(), "rescues")
    return report
