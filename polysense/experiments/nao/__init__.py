"""Toprak et al. (2018): a NAO names objects by sight, grasp, weight and sound."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from polysense.core import seeding
from polysense.core.errors import InputError
from polysense.experiments.jobs import run_all
from polysense.experiments.nao import beyond, figures, tables
from polysense.experiments.nao.runs import Samples, joined, one_of_each
from polysense.recognition.nao.descriptors import PROPERTIES
from polysense.recognition.nao.integration import STRATEGIES
from polysense.viewer.reports.estimates import estimate_proportion
from polysense.viewer.reports.report import Report

CITATION = "Toprak, Navarro-Guerrero and Wermter (2018), doi:10.1007/s12559-017-9536-7"


@dataclass(frozen=True)
class Scale:
    """Pairs are runs of each object: controlled, and uncontrolled."""

    trials: int = 500
    honest_trials: int = 60  # with each training set
    trainings: int = 6
    training: tuple[int, int] = (7, 2)
    their_test: tuple[int, int] = (3, 1)
    validation: tuple[int, int] = (12, 4)
    test: tuple[int, int] = (30, 30)
    width: int = 1280  # of a picture


def prepare(options: Namespace) -> Callable[[], Report]:
    if options.real or options.backbone:
        raise InputError("the NAO's experiments take neither --real nor --backbone: they are simulated throughout")
    scale = Scale(500, 500, 12, validation=(30, 10), test=(100, 100)) if options.full else Scale()
    return partial(reproduce, scale, options.seed, options.workers)


def _explored(scale: Scale, seed: int, workers: int) -> dict[Any, Samples]:
    """Each set of samples. They share no run, and the splits share no instance of an object."""
    sets: dict[Any, tuple[str, tuple[int, int]]] = dict.fromkeys(range(scale.trainings), ("train", scale.training))
    sets |= {
        "theirs": ("test", scale.their_test),
        "validation": ("validation", scale.validation),
        "test": ("test", scale.test),
    }
    jobs = {
        (name, variant, i): partial(
            one_of_each, variant, split, seeding.derive("nao", seed, name, variant, i), scale.width
        )
        for name, (split, counts) in sets.items()
        for variant, count in zip(("controlled", "uncontrolled"), counts, strict=True)
        for i in range(count)
    }
    done = run_all("Exploring", jobs, workers)
    return {name: joined([done.pop(key) for key in jobs if key[0] == name]) for name in sets}


def reproduce(scale: Scale, seed: int, workers: int) -> Report:
    sets = _explored(scale, seed, workers)
    trainings, test = [sets[i] for i in range(scale.trainings)], sets["test"]
    jobs: dict[Any, Callable[[], Any]] = {}
    for name in tables.SEARCHES:
        some = {key: each.only(PROPERTIES if name in STRATEGIES else (name,)) for key, each in sets.items()}
        search = partial(tables.searched, name, seed=seed)
        jobs["theirs", name] = partial(search, [some[0]], some["theirs"], some["theirs"], scale.trials)
        jobs["honest", name] = partial(
            search, [some[i] for i in range(scale.trainings)], some["validation"], some["test"], scale.honest_trials
        )
    jobs["beyond"] = partial(beyond.compared, [each.only(PROPERTIES) for each in trainings], test.only(PROPERTIES))
    done = run_all("Searching", jobs, workers)
    theirs, honest = (
        {k: v for name in tables.SEARCHES for k, v in done[way, name].items()} for way in ("theirs", "honest")
    )

    report = Report("A NAO explores objects by sight, grasp, weight and sound", CITATION)
    report.add_section(
        "Tables 3 to 6",
        f"Each network is trained on {len(sets[0])} samples. Under the paper's protocol it is the best of "
        f"{scale.trials} trials on the {len(sets['theirs'])} test samples that it is then scored on. Under the honest "
        f"one it is the best of {scale.honest_trials} on {len(sets['validation'])} validation samples, and is scored "
        f"on {len(test)} others, with a quarter of the weight on uncontrolled runs; this is done for {scale.trainings} "
        "training sets. The paper had one of each object, and here every run has a new instance.",
    )
    made, failed = sum(map(len, sets.values())), sum(each.failures for each in sets.values())
    report.add_result(
        "Runs that succeeded, on MuJoCo, %", "simulated", estimate_proportion([True] * made + [False] * failed)
    )
    tables.tell_tables(report, theirs, honest, test)
    tables.tell_differences(report, honest, test)
    beyond.tell(report, done["beyond"][0], done["beyond"][1], honest, test)
    figures.tell_senses(report, trainings[0].only(PROPERTIES), seed)
    return report
