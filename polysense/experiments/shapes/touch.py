"""Classifying a shape by touch: Figure 2c, a better classifier, and how the scripted handler compares with a person."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.experiments.shapes import transfer
from polysense.experiments.shapes.recordings import RATE, SERIES, TEST_SERIES, Series, summarise_handling
from polysense.recognition import StateBayes
from polysense.recognition.shapes.sequences import SequenceClassifier
from polysense.viewer.reports.estimates import Estimate, estimate_mean, estimate_percent
from polysense.viewer.reports.report import DataSource, Report, add_side_legend

WINDOW = 8 * RATE  # samples from which a shape is classified, as in the paper
BOOTSTRAP_BLOCK = 20 * RATE  # samples that are resampled together
WINDOW_LENGTHS = (1, 10, 20, 40, 60, 80, 120, 160, 200, 240, 280, 320)  # samples, for Figure 2c
PAPER_ACCURACY = 89.63  # %, of naive Bayes at 8 s
HANDLING_METRICS = ("Pads touched at once", "Changes of state a second", "Mean touch, s")  # the fields of `Handling`


def fit_without_series(model: Any, series: Series, held_out: int | None = TEST_SERIES) -> Any:
    """Train a classifier on every series but one.

    Args:
        model: A classifier of sequences.
        series: The recordings.
        held_out: The number of the series to leave out, or None.

    Returns:
        The trained model, whose labels are indices into `PAPER_SHAPES`.
    """
    kept = [shapes for number, shapes in series.items() if number != held_out]
    sequences = [pads for shapes in kept for pads in shapes]
    labels = list(range(len(PAPER_SHAPES))) * len(kept)
    return model.fit(sequences, labels)


def score_windows(model: SequenceClassifier, shapes: list[Array], length: int = WINDOW) -> list[Array]:
    """Classify every window of one series.

    Args:
        model: From `fit_without_series`.
        shapes: (samples, 24) for each of `PAPER_SHAPES`.
        length: Samples in a window.

    Returns:
        For each shape, (windows,) whether each was classified rightly.
    """
    return [model.window_scores(pads, length).argmax(axis=1) == label for label, pads in enumerate(shapes)]


def report_recognition(
    report: Report, simulated: Series, network: Any, real: Series | None, real_networks: Mapping[int, Any]
) -> None:
    """Add the accuracy of naive Bayes and of the network.

    Args:
        report: The report to add to.
        simulated: The simulated recordings.
        network: Trained on those, without the test series.
        real: The authors' recordings, if there are any.
        real_networks: Trained on those, by the series that each was trained without.
    """
    report.add_section(
        "Naming the shape by touch",
        "Each classifier is trained on three series of each shape, and tested on every window of the fourth. "
        "A simulated series is five fresh episodes of the scripted handler; the real ones are the authors'.",
    )
    sources: dict[DataSource, tuple[Series, Any]] = {"real": (real, real_networks[TEST_SERIES])} if real else {}
    sources["simulated"] = (simulated, network)

    caption = "Figure 2c: accuracy against the time spent handling, on series 4."
    results = []
    with report.add_figure(caption, columns=len(sources)) as axes:
        for ax, (source, (series, source_network)) in zip(axes, sources.items(), strict=True):
            bayes = fit_without_series(StateBayes(), series)
            test = series[TEST_SERIES]
            _plot_accuracy_curves(ax, f"{source.capitalize()} pads", bayes, source_network, test)
            for name, model, paper in (("Naive Bayes", bayes, PAPER_ACCURACY), ("Network", source_network, None)):
                accuracy = estimate_percent(score_windows(model, test), BOOTSTRAP_BLOCK)
                results.append((f"{name} at 8 s on series 4, %", source, accuracy, paper))
        add_side_legend(axes[-1])
    for result in results:
        report.add_result(*result)
    if real:
        _report_cross_validation(report, real, real_networks)


def _measure_accuracy_curves(model: Any, shapes: list[Array]) -> Array:
    """(`WINDOW_LENGTHS`, shapes) accuracy in %."""
    rows = [[100 * correct.mean() for correct in score_windows(model, shapes, length)] for length in WINDOW_LENGTHS]
    return np.array(rows)


def _plot_accuracy_curves(ax: Any, title: str, bayes: Any, network: Any, shapes: list[Array]) -> None:
    seconds = np.divide(WINDOW_LENGTHS, RATE)
    bayes_accuracy = _measure_accuracy_curves(bayes, shapes)
    ax.plot(seconds, bayes_accuracy, lw=0.8, label=PAPER_SHAPES)
    ax.plot(seconds, bayes_accuracy.mean(axis=1), "k", lw=2, label="naive Bayes, mean")
    ax.plot(seconds, _measure_accuracy_curves(network, shapes).mean(axis=1), "k--", lw=2, label="network, mean")
    ax.plot(WINDOW / RATE, PAPER_ACCURACY, "r*", ms=10, label="paper")
    ax.set(title=title, xlabel="Seconds", ylabel="Accuracy, %", ylim=(0, 101))


def _report_cross_validation(report: Report, real: Series, networks: Mapping[int, Any]) -> None:
    bayes = {number: fit_without_series(StateBayes(), real, number) for number in SERIES}
    rows = []
    for name, models in (("Naive Bayes", bayes), ("Network", networks)):
        for seconds in (8, 4):
            folds = [score_windows(models[number], real[number], seconds * RATE) for number in SERIES]
            pooled = estimate_percent([correct for fold in folds for correct in fold], BOOTSTRAP_BLOCK)
            report.add_result(f"{name} at {seconds} s, each series held out in turn, %", "real", pooled)
            cells = []
            for number, fold in zip(SERIES, folds, strict=True):
                accuracy = estimate_percent(fold, BOOTSTRAP_BLOCK)
                report.add_result(f"{name} at {seconds} s, series {number} held out, %", "real", accuracy, shown=False)
                cells.append(f"{accuracy.value:.1f}")
            rows.append([f"{name} at {seconds} s", *cells])
    report.add_table("Real accuracy in %, by the series that was held out", ["", *map(str, SERIES)], rows)


def report_handling(report: Report, simulated: Series, real: Series | None) -> None:
    """Add the statistics of the scripted handler, beside a person's.

    Args:
        report: The report to add to.
        simulated: The simulated recordings.
        real: The authors' recordings, if there are any.
    """
    report.add_section(
        "The handler beside a person",
        "Pooled over the six shapes. The handler's habits were fitted to real series 1 to 3.",
    )
    sources: dict[DataSource, Series] = {"simulated": simulated}
    if real:
        sources["real"] = real
    for field, metric in enumerate(HANDLING_METRICS):
        for source, series in sources.items():
            pooled = summarise_handling([pads for shapes in series.values() for pads in shapes])[field]
            by_series = np.array([summarise_handling(shapes)[field] for shapes in series.values()])
            _, low, high = estimate_mean([by_series])
            report.add_result(metric, source, Estimate(pooled, min(low, pooled), max(high, pooled)))

    rows = []
    for i, shape in enumerate(PAPER_SHAPES):
        by_source = [summarise_handling([shapes[i] for shapes in series.values()]) for series in sources.values()]
        cells = [" / ".join(f"{value:.2f}" for value in values) for values in zip(*by_source, strict=True)]
        rows.append([shape, *cells])
    report.add_table(f"By shape: {' / '.join(sources)}", ["", *HANDLING_METRICS], rows)


def report_transfer(report: Report, simulated: Series, network: Any, real: Series) -> None:
    """Add the sim-to-real accuracy of three classifiers.

    Args:
        report: The report to add to.
        simulated: The simulated recordings.
        network: Trained on every reflection of those.
        real: The authors' recordings.
    """
    report.add_section(
        "From simulation to a person",
        "Each classifier is trained on simulation alone, and tested on real series 4 at 8 s. Chance is 16.7%. "
        "The handler was fitted for the first of them.",
    )
    test = real[TEST_SERIES]
    by_shape = [np.concatenate(sequences) for sequences in zip(*simulated.values(), strict=True)]
    discriminant = transfer.fit_summary_classifier(by_shape, WINDOW)
    bayes = fit_without_series(StateBayes(), transfer.mirror_series(simulated), None)
    scores = {
        "summary statistics": [
            discriminant.predict(transfer.compute_summaries(pads, WINDOW)) == label for label, pads in enumerate(test)
        ],
        "network": score_windows(network, test),
        "naive Bayes": score_windows(bayes, test),
    }
    rows = []
    for name, correct in scores.items():
        accuracy = estimate_percent(correct, BOOTSTRAP_BLOCK)
        report.add_result(f"Trained on simulation, tried on series 4: {name}, %", "real", accuracy)
        rows.append([name, *(f"{100 * windows.mean():.0f}" for windows in correct)])
    report.add_table("The same by shape, in %", ["", *PAPER_SHAPES], rows)
