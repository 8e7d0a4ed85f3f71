"""Tables 2 and 3, on simulated prints and on real ones; and whether pretraining helps."""

from itertools import product
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.experiments.capsule.classifiers import REPEATS, SHOTS, TRAININGS, Entry, Pictures
from polysense.viewer.reports.confusion import draw_confusion_matrix
from polysense.viewer.reports.estimates import Estimate, estimate_percent
from polysense.viewer.reports.report import DataSource, Report

PAPER = {"SVM": (37.1, 6.7, "poor"), "ResNet": (65.4, 356, "poor"), "Capsule network": (89.6, 43, "good")}


def _accuracy(test: Pictures, *answers: Array) -> Estimate:
    return estimate_percent([np.mean([said == test.labels for said in answers], 0)], test.each)


def tell_contest(report: Report, data: DataSource, entries: dict[str, Entry], test: Pictures) -> None:
    second, third, means = [], [], {}
    for name, (accuracy, hours, invariance) in PAPER.items():
        said, cells = entries[name].said, []
        for training, way in product(TRAININGS, repeat=2):
            cells.append(_accuracy(test, said[training, way]))
            report.add_result(f"{name}, trained {training}, tested {way}, %", data, cells[-1], shown=False)
        means[name] = mean = _accuracy(test, said["turned", "upright"], said["turned", "turned"])
        report.add_result(f"{name}, average accuracy, %", data, mean, accuracy if data == "simulated" else None, False)
        second.append([name, accuracy, mean, f"{hours:g} h", f"{entries[name].seconds:.0f} s"])
        third.append([name, invariance, *cells])
    report.add_table(
        f"Table 2, {data}: % right over upright and turned test pictures, when trained on turned ones. The paper's "
        "are of its own simulated pictures.",
        ["Method", "Paper", "Ours", "Paper's training", "Ours, on one core"],
        second,
    )
    headings = [f"Trained {training}, tested {way}" for training, way in product(TRAININGS, repeat=2)]
    report.add_table(f"Table 3, {data}: % right under rotation.", ["Method", "Paper's invariance", *headings], third)
    best = max(means, key=lambda name: means[name].value)
    report.add_text(
        "The capsule network does best here."
        if best == "Capsule network"
        else f"The capsule network does not win: the {best} does better."
    )
    if data == "simulated":
        classes = np.unique(test.labels)
        names = [each.replace("_", " ") for each in classes]
        with report.add_figure("On turned test pictures.", 1, 2, 4.6) as axes:
            for ax, name in zip(axes, ("Capsule network", "ResNet"), strict=True):
                answers = entries[name].said["turned", "turned"]
                shares = [[100 * np.mean(answers[test.labels == true] == each) for each in classes] for true in classes]
                draw_confusion_matrix(ax, name, np.array(shares), names, names)


def tell_transfer(report: Report, hits: dict[tuple[str, int], Any]) -> None:
    report.add_section(
        "Does pretraining on simulated prints help?",
        f"Each network learns the real objects from a few pictures of each, drawn {REPEATS} times: from scratch, and "
        "from its simulated training, with a new last layer and otherwise the same settings. Intervals resample the "
        "held-out pictures, and not the draws.",
    )
    rows = []
    for (name, shots), (scratch, pretrained) in sorted(
        hits.items(), key=lambda each: (each[0][0], SHOTS.index(each[0][1]))
    ):
        found = {"from scratch, %": scratch, "pretrained, %": pretrained, "gain, points": pretrained - scratch}
        estimates = [estimate_percent([each]) for each in found.values()]
        rows.append([name, shots, *estimates])
        for what, estimate in zip(found, estimates, strict=True):
            report.add_result(f"{name}, {shots} real a class, {what}", "real", estimate, shown=False)
    report.add_table(
        "Real pictures.", ["Network", "Pictures a class", "From scratch, %", "Pretrained, %", "Gain"], rows
    )
