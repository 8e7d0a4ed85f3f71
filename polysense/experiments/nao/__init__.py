"""Toprak et al. (2018): a NAO recognises objects by sight, grasp, weight and sound."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from polysense.core import seeding
from polysense.core.errors import InputError
from polysense.experiments.jobs import Job, run_all
from polysense.experiments.nao import baselines, figures, tables
from polysense.experiments.nao.runs import VARIANTS, Samples, concatenate_samples, explore_every_object
from polysense.recognition.nao.descriptors import PROPERTIES
from polysense.recognition.nao.integration import STRATEGIES
from polysense.viewer.reports.estimates import estimate_proportion
from polysense.viewer.reports.report import Report

CITATION = "Toprak, Navarro-Guerrero and Wermter (2018), doi:10.1007/s12559-017-9536-7"


@dataclass(frozen=True)
class Scale:
    """How much is simulated and searched. A pair counts the runs of each object: controlled, and uncontrolled.

    Attributes:
        paper_trials: Of the hyperparameter search under the paper's protocol, which chooses on its test set.
        honest_trials: Of the search on the validation set, with each training set.
        training_sets: How many independent training sets there are.
        training: Runs in each.
        paper_test: Runs in the test set of the paper's protocol.
        validation: Runs in the validation set.
        test: Runs in the test set of the honest protocol.
        image_width: Pixels.
    """

    paper_trials: int = 500
    honest_trials: int = 60
    training_sets: int = 6
    training: tuple[int, int] = (7, 2)
    paper_test: tuple[int, int] = (3, 1)
    validation: tuple[int, int] = (12, 4)
    test: tuple[int, int] = (30, 30)
    image_width: int = 1280


FULL_SCALE = Scale(honest_trials=500, training_sets=12, validation=(30, 10), test=(100, 100))


def prepare(options: Namespace) -> Callable[[], Report]:
    """Check the options, before any long work.

    Args:
        options: Those of `polysense reproduce`.

    Returns:
        A function that runs the experiments.

    Raises:
        InputError: If an option does not apply.
    """
    if options.real or options.backbone:
        raise InputError("the NAO's experiments take neither --real nor --backbone: they are simulated throughout")
    return partial(reproduce, FULL_SCALE if options.full else Scale(), options.seed, options.workers)


def reproduce(scale: Scale, seed: int, workers: int) -> Report:
    """Run every experiment of the paper.

    Args:
        scale: How much to simulate and search.
        seed: Of the simulation and the searches.
        workers: How many processes to use.

    Returns:
        The report, not yet written.
    """
    sets = _simulate_sets(scale, seed, workers)
    trainings = [sets[i].select(PROPERTIES) for i in range(scale.training_sets)]
    test = sets["test"]

    jobs: dict[Any, Job] = {}
    for name in tables.SEARCHES:
        jobs["paper", name], jobs["honest", name] = _plan_searches(name, sets, scale, seed)
    jobs["baselines"] = partial(baselines.evaluate_baselines, trainings, test.select(PROPERTIES))
    done = run_all("Searching", jobs, workers)
    paper_protocol = {}
    honest_protocol = {}
    for name in tables.SEARCHES:
        paper_protocol.update(done["paper", name])
        honest_protocol.update(done["honest", name])

    report = Report("A NAO explores objects by sight, grasp, weight and sound", CITATION)
    report.add_section(
        "Tables 3 to 6",
        f"Each network is trained on {len(sets[0])} samples. Under the paper's protocol it is the best of "
        f"{scale.paper_trials} trials on the {len(sets['theirs'])} test samples that it is then scored on. Under the "
        f"honest one it is the best of {scale.honest_trials} on {len(sets['validation'])} validation samples, and is "
        f"scored on {len(test)} others, with a quarter of the weight on uncontrolled runs; this is done for "
        f"{scale.training_sets} training sets. The paper had one of each object, and here every run has a new "
        "instance.",
    )
    successes = sum(len(samples) for samples in sets.values())
    failures = sum(samples.failures for samples in sets.values())
    success_rate = estimate_proportion([True] * successes + [False] * failures)
    report.add_result("Runs that succeeded, on MuJoCo, %", "simulated", success_rate)
    tables.report_tables(report, paper_protocol, honest_protocol, test)
    tables.report_differences(report, honest_protocol, test)
    baselines.report_baselines(report, done["baselines"], honest_protocol, test)
    figures.report_senses(report, trainings[0], seed)
    return report


def _simulate_sets(scale: Scale, seed: int, workers: int) -> dict[int | str, Samples]:
    """The training sets by number, the paper's test set as `theirs`, `validation` and `test`.

    A set's key seeds its runs, so they share none. The splits share no instance of an object.
    """
    plans: dict[int | str, tuple[str, tuple[int, int]]] = {}
    for number in range(scale.training_sets):
        plans[number] = ("train", scale.training)
    plans["theirs"] = ("test", scale.paper_test)
    plans["validation"] = ("validation", scale.validation)
    plans["test"] = ("test", scale.test)

    jobs = {}
    for name, (split, counts) in plans.items():
        for variant, count in zip(VARIANTS, counts, strict=True):
            for i in range(count):
                run_seed = seeding.derive("nao", seed, name, variant, i)
                jobs[name, variant, i] = partial(explore_every_object, variant, split, run_seed, scale.image_width)
    done = run_all("Exploring", jobs, workers)
    # The descriptors are large, so each part is released as soon as it has been copied.
    return {name: concatenate_samples([done.pop(key) for key in jobs if key[0] == name]) for name in plans}


def _plan_searches(name: str, sets: dict[int | str, Samples], scale: Scale, seed: int) -> tuple[Job, Job]:
    """One network's search under the paper's protocol and under the honest one, with only the descriptors it needs."""
    inputs = PROPERTIES if name in STRATEGIES else (name,)
    sets = {key: samples.select(inputs) for key, samples in sets.items()}
    trainings = [sets[i] for i in range(scale.training_sets)]
    search = partial(tables.search_hyperparameters, name, seed=seed)
    paper = partial(search, trainings[:1], sets["theirs"], sets["theirs"], scale.paper_trials)
    honest = partial(search, trainings, sets["validation"], sets["test"], scale.honest_trials)
    return paper, honest
