"""Tables 2 and 3, on simulated tactile images and on real ones; and whether pretraining helps."""

from itertools import product
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.experiments.capsule.classifiers import FEW_SHOT_DRAWS, NETWORKS, ORIENTATIONS, Evaluation, ImageSet
from polysense.viewer.reports.confusion import compute_confusion_matrix, draw_confusion_matrix
from polysense.viewer.reports.estimates import Estimate, estimate_percent
from polysense.viewer.reports.report import DataSource, Report


class _Published(NamedTuple):
    accuracy: float  # %, in Table 2
    training_hours: float  # in Table 2
    rotation_invariance: str  # in Table 3


PAPER = {
    "SVM": _Published(37.1, 6.7, "poor"),
    "ResNet": _Published(65.4, 356, "poor"),
    "Capsule network": _Published(89.6, 43, "good"),
}
CONDITIONS = tuple(product(ORIENTATIONS, repeat=2))  # of training and of test


def _estimate_accuracy(test: ImageSet, *predictions: Array) -> Estimate:
    """The mean accuracy in % of several predictions of one test set. The interval resamples instances."""
    correct = np.mean([predicted == test.labels for predicted in predictions], axis=0)
    return estimate_percent([correct], test.per_instance)


def report_classifiers(report: Report, source: DataSource, evaluations: dict[str, Evaluation], test: ImageSet) -> None:
    """Add Table 2 (accuracy and training time) and Table 3 (accuracy under rotation).

    Args:
        report: The report to add to.
        source: Whether the images are simulated or real.
        evaluations: By classifier.
        test: The test images that they were evaluated on.
    """
    accuracy_rows = []
    rotation_rows = []
    averages = {}
    for name, published in PAPER.items():
        predictions = evaluations[name].predictions
        accuracies = []
        for training, testing in CONDITIONS:
            accuracy = _estimate_accuracy(test, predictions[training, testing])
            report.add_result(f"{name}, trained {training}, tested {testing}, %", source, accuracy, shown=False)
            accuracies.append(accuracy)
        rotation_rows.append([name, published.rotation_invariance, *accuracies])

        averages[name] = _estimate_accuracy(test, predictions["turned", "upright"], predictions["turned", "turned"])
        paper = published.accuracy if source == "simulated" else None
        report.add_result(f"{name}, average accuracy, %", source, averages[name], paper, shown=False)
        training_times = [f"{published.training_hours:g} h", f"{evaluations[name].training_time:.0f} s"]
        accuracy_rows.append([name, published.accuracy, averages[name], *training_times])

    report.add_table(
        f"Table 2, {source}: accuracy in % over upright and rotated test images, when trained with rotation. The "
        "paper's are of its own simulated images.",
        ["Method", "Paper", "Ours", "Paper's training", "Ours, on one core"],
        accuracy_rows,
    )
    header = ["Method", "Paper's invariance", *(f"Trained {train}, tested {tested}" for train, tested in CONDITIONS)]
    report.add_table(f"Table 3, {source}: accuracy in % under rotation.", header, rotation_rows)
    best = max(averages, key=lambda name: averages[name].value)
    if best == "Capsule network":
        report.add_text("The capsule network does best here.")
    else:
        report.add_text(f"The capsule network does not win: the {best} does better.")
    if source == "simulated":
        _plot_confusion_matrices(report, evaluations, test)


def _plot_confusion_matrices(report: Report, evaluations: dict[str, Evaluation], test: ImageSet) -> None:
    classes = np.unique(test.labels)
    names = [label.replace("_", " ") for label in classes]
    with report.add_figure("On rotated test images.", columns=2, height=4.6) as axes:
        for ax, network in zip(axes, NETWORKS, strict=True):
            matrix = compute_confusion_matrix(
                test.labels, evaluations[network].predictions["turned", "turned"], classes
            )
            draw_confusion_matrix(ax, network, matrix, names, names)


def report_transfer(report: Report, correct: dict[tuple[str, int], Array]) -> None:
    """Add the few-shot accuracy on real images, with and without pretraining in simulation.

    Args:
        report: The report to add to.
        correct: What `measure_few_shot` returned, by network and number of shots.
    """
    report.add_section(
        "Does pretraining on simulated tactile images help?",
        f"Each network learns the real objects from a few images of each, drawn {FEW_SHOT_DRAWS} times: from scratch, "
        "and from its simulated training, with a new last layer and otherwise the same settings. Intervals resample "
        "the held-out images, and not the draws.",
    )
    rows = []
    for name, shots in sorted(correct):
        scratch, pretrained = correct[name, shots]
        estimates = {
            "from scratch, %": estimate_percent([scratch]),
            "pretrained, %": estimate_percent([pretrained]),
            "gain, points": estimate_percent([pretrained - scratch]),
        }
        for metric, estimate in estimates.items():
            report.add_result(f"{name}, {shots} real a class, {metric}", "real", estimate, shown=False)
        rows.append([name, shots, *estimates.values()])
    report.add_table("Real images.", ["Network", "Images a class", "From scratch, %", "Pretrained, %", "Gain"], rows)
