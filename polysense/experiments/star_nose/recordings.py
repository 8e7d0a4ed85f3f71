"""The authors' odour recordings, and how well smell alone names their objects."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from polysense import recognition
from polysense.assets.objects.star_nose.families import FAMILIES
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.tables import TABLES, read_measurements
from polysense.recognition.star_nose.samples import FRAMES, draw_samples
from polysense.viewer.reports.confusion import draw_confusion_matrix
from polysense.viewer.reports.estimates import estimate_percent
from polysense.viewer.reports.report import Report

SOURCE = "github.com/wjcbob/BOT"
SENSORS, EACH, FOLDS = 6, 40, 4
# Pairs of trials that are one exposure, read on other channels.
SAME_EXPOSURE = {(1, 2): ("hair", "carton"), (3, 4): ("stone", "hair", "mug", "can", "carton")}
WAYS = {
    "response": "Smell alone, on exposures that it never saw, %",
    "baseline": "Control: each trial's baseline alone, %",
    "mixed": "Smell alone, with samples split at random as in the paper, %",
}


class Trial(NamedTuple):
    label: str
    exposure: int  # its place among the class's separate exposures
    logs: Array  # (samples, sensors): ln of the resistance, without spikes


def read_log_resistances(path: Path) -> Array:
    table = read_measurements(path)
    columns = [i for i, name in enumerate(table.names) if table.is_numeric(i) and "time" not in name.lower()]
    if len(columns) != SENSORS or len(table.lines) < 2 * FRAMES:
        raise InputError(
            f"{path.name} should have {SENSORS} columns of resistances beside the time, and {2 * FRAMES} rows or more, "
            f"not {len(columns)} and {len(table.lines)}"
        )
    ohms = np.column_stack([table.numbers(i) for i in columns])
    if not (ohms > 0).all():
        raise InputError(f"{path.name}, line {table.lines[(ohms > 0).all(1).argmin()]}: a resistance must be above 0")
    return ndimage.median_filter(np.log(ohms), (5, 1), mode="nearest")


def read_trials(folder: Path) -> list[Trial]:
    """From files such as arm_1.csv, in `folder` or up to two folders down. `head` is the paper's hair."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; the recordings are at {SOURCE}")
    files: dict[tuple[str, int], Path] = {}
    for path in sorted(path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth)):
        named = re.fullmatch(r"([a-z]+)[_ -]?(\d+)", path.stem.lower().replace("head", "hair"))
        if not (named and named[1] in FAMILIES and path.suffix.lower() in TABLES):
            continue
        if (other := files.setdefault((named[1], int(named[2])), path)) != path:
            raise InputError(f"{other} and {path} are the same trial; keep one")
    trials = []
    for label in FAMILIES:
        firsts = {second: first for (first, second), names in SAME_EXPOSURE.items() if label in names}
        own = {number: firsts.get(number, number) for name, number in sorted(files) if name == label}
        if len(exposures := sorted(set(own.values()))) < 2:
            raise InputError(f"{folder} should hold two exposures or more such as {label}_1.csv; they are at {SOURCE}")
        trials += [
            Trial(label, exposures.index(own[number]), read_log_resistances(files[label, number])) for number in own
        ]
    return trials


def _named(trials: list[Trial], way: str, fold: int, steps: int, seed: int) -> tuple[Array, Array]:
    """Which samples were held out, and what the paper's smell network called them."""
    rng, usual, parts = seeding.generator(seed, "real odours"), np.mean([t.logs[0] for t in trials], 0), []
    for trial in trials:
        baseline = np.median(trial.logs[:FRAMES], 0)
        if way == "baseline":
            parts.append(np.exp((trial.logs[rng.integers(FRAMES, size=(EACH, FRAMES))] - usual) / 4))
        else:
            parts.append(draw_samples({"smell": np.exp(trial.logs - baseline)}, EACH, rng)["smell"])
    samples, labels = np.concatenate(parts), np.repeat([trial.label for trial in trials], EACH)
    folds = np.repeat([trial.exposure for trial in trials], EACH) % FOLDS
    held = (rng.integers(FOLDS, size=len(folds)) if way == "mixed" else folds) == fold
    if not held.any():
        return held, labels[held]
    model = recognition.BOT("smell", steps=steps, seed=seed).fit({"smell": samples[~held]}, labels[~held])
    return held, model.predict({"smell": samples[held]}, {})


def jobs(trials: list[Trial], steps: int, seed: int) -> dict[Any, Callable[[], Any]]:
    return {
        ("real", way, fold): partial(_named, trials, way, fold, steps, seed) for way in WAYS for fold in range(FOLDS)
    }


def tell(report: Report, trials: list[Trial], done: dict[Any, Any]) -> None:
    exposures = sorted({(trial.label, trial.exposure) for trial in trials})
    report.add_section(
        "Smell alone, on the authors' recordings",
        f"{len(trials)} trials, which are {len(exposures)} separate exposures ({SOURCE}). The paper's smell network "
        f"is trained {FOLDS} times, each without one exposure of every class. The sensors' resting resistances changed "
        "from day to day, and a class was mostly recorded on one day. So a control sees only the first minute of each "
        "trial, before the object: what it scores is given away by the day. The main figure divides that baseline out. "
        "Chance is 9%.",
    )
    labels = np.repeat([trial.label for trial in trials], EACH)
    groups, names = np.repeat([exposures.index(trial[:2]) for trial in trials], EACH), list(FAMILIES)
    answers = {way: labels.copy() for way in WAYS}
    for way, metric in WAYS.items():
        for fold in range(FOLDS):
            held, said = done["real", way, fold]
            answers[way][held] = said
        hits = np.bincount(groups, answers[way] == labels) / np.bincount(groups)
        report.add_result(metric, "real", estimate_percent([hits]), 66.7 if way != "baseline" else None)
    with report.add_figure("Real recordings, held out by exposure.", 1, 2, 4.4) as axes:
        for ax, way in zip(axes, ("response", "baseline"), strict=True):
            shares = [[100 * np.mean(answers[way][labels == true] == said) for said in names] for true in names]
            draw_confusion_matrix(ax, f"From the {way}", np.array(shares), names, names)
