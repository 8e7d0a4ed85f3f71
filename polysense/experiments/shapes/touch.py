"""Naming a shape by touch: Figure 2c, the better recogniser, and how the simulated handler compares with a person."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.experiments.shapes import transfer
from polysense.experiments.shapes.recordings import RATE, SERIES, Series, summarise_handling
from polysense.recognition import StateBayes
from polysense.recognition.shapes.sequences import SequenceClassifier
from polysense.viewer.reports.estimates import Estimate, estimate_mean, estimate_percent
from polysense.viewer.reports.report import DataSource, Report

WINDOW, BLOCK = 8 * RATE, 20 * RATE
LENGTHS = (1, 10, 20, 40, 60, 80, 120, 160, 200, 240, 280, 320)


def fit_without_series(model: Any, series: Series, held_out: int = 4) -> Any:
    """The model, trained on all the other series. Its labels are the shapes' numbers."""
    kept = [shapes for number, shapes in series.items() if number != held_out]
    return model.fit([each for shapes in kept for each in shapes], [*range(len(PAPER_SHAPES))] * len(kept))


def score_windows(model: SequenceClassifier, shapes: list[Array], length: int = WINDOW) -> list[Array]:
    """For each shape, whether each window of its recording is named rightly."""
    return [model.window_scores(pads, length).argmax(1) == i for i, pads in enumerate(shapes)]


def tell_recognition(
    report: Report, simulated: Series, network: Any, real: Series | None, folds: Mapping[int, Any]
) -> None:
    report.add_section(
        "Naming the shape by touch",
        "Each recogniser is trained on three series of each shape, and tried on every window of the fourth. "
        "A simulated series is five fresh episodes of the scripted handler; the real ones are the authors'.",
    )
    sources: dict[DataSource, tuple[Series, Any]] = {"real": (real, folds[4])} if real else {}
    sources["simulated"] = simulated, network
    with report.add_figure(
        "Figure 2c: accuracy against the time spent handling, on series 4.", 1, len(sources)
    ) as axes:
        for ax, (data, (series, better)) in zip(axes, sources.items(), strict=True):
            bayes, seconds = fit_without_series(StateBayes(), series), np.divide(LENGTHS, RATE)
            plain, learnt = (
                np.array(
                    [[100 * each.mean() for each in score_windows(model, series[4], length)] for length in LENGTHS]
                )
                for model in (bayes, better)
            )
            ax.plot(seconds, plain, lw=0.8, label=PAPER_SHAPES)
            ax.plot(seconds, plain.mean(1), "k", lw=2, label="naive Bayes, mean")
            ax.plot(seconds, learnt.mean(1), "k--", lw=2, label="network, mean")
            ax.plot(8, 89.63, "r*", ms=10, label="paper")
            ax.set(title=f"{data.capitalize()} pads", xlabel="Seconds", ylabel="Accuracy, %", ylim=(0, 101))
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    for data, (series, better) in sources.items():
        found = score_windows(fit_without_series(StateBayes(), series), series[4])
        report.add_result("Naive Bayes at 8 s on series 4, %", data, estimate_percent(found, BLOCK), 89.63)
        report.add_result(
            "Network at 8 s on series 4, %", data, estimate_percent(score_windows(better, series[4]), BLOCK)
        )
    if real:
        bayes_folds, rows = {number: fit_without_series(StateBayes(), real, number) for number in SERIES}, []
        for name, models in (("Naive Bayes", bayes_folds), ("Network", folds)):
            for seconds_felt in (8, 4):
                each_fold = [score_windows(models[number], real[number], seconds_felt * RATE) for number in SERIES]
                pooled = estimate_percent([each for fold in each_fold for each in fold], BLOCK)
                report.add_result(f"{name} at {seconds_felt} s, each series held out in turn, %", "real", pooled)
                rows.append(
                    [
                        f"{name} at {seconds_felt} s",
                        *(f"{estimate_percent(fold, BLOCK).value:.1f}" for fold in each_fold),
                    ]
                )
        report.add_table("Real accuracy in %, by the series that was held out", ["", *map(str, SERIES)], rows)


def tell_handling(report: Report, simulated: Series, real: Series | None) -> None:
    report.add_section(
        "The handler beside a person",
        "Pooled over the six shapes. The handler's habits were fitted to real series 1 to 3.",
    )
    names = "Pads touched at once", "Changes of state a second", "Mean touch, s"
    sources: dict[DataSource, Series] = {"simulated": simulated, **({"real": real} if real else {})}
    for i, name in enumerate(names):
        for data, series in sources.items():
            whole = summarise_handling([each for shapes in series.values() for each in shapes])[i]
            _, low, high = estimate_mean([np.array([summarise_handling(shapes)[i] for shapes in series.values()])])
            report.add_result(name, data, Estimate(whole, min(low, whole), max(high, whole)))
    rows = []
    for i, shape in enumerate(PAPER_SHAPES):
        found = [summarise_handling([shapes[i] for shapes in series.values()]) for series in sources.values()]
        rows.append([shape, *(" / ".join(f"{each:.2f}" for each in both) for both in zip(*found, strict=True))])
    report.add_table(f"By shape: {' / '.join(sources)}", ["", *names], rows)


def tell_transfer(report: Report, simulated: Series, mirrored: Any, real: Series) -> None:
    report.add_section(
        "From simulation to a person",
        "Each recogniser is trained on simulation alone, and tried on real series 4 at 8 s. Chance is 16.7%. "
        "The handler was fitted for the first of them.",
    )
    pooled = [np.concatenate(each) for each in zip(*simulated.values(), strict=True)]
    summary = transfer.fit_summary_classifier(pooled, WINDOW)
    found = {
        "summary statistics": [
            summary.predict(transfer.compute_summaries(x, WINDOW)) == i for i, x in enumerate(real[4])
        ],
        "network": score_windows(mirrored, real[4]),
        "naive Bayes": score_windows(fit_without_series(StateBayes(), transfer.mirrored(simulated), 0), real[4]),
    }
    for name, each in found.items():
        report.add_result(f"Trained on simulation, tried on series 4: {name}, %", "real", estimate_percent(each, BLOCK))
    shares = [[f"{100 * each.mean():.0f}" for each in shapes] for shapes in found.values()]
    report.add_table(
        "The same by shape, in %", ["", *PAPER_SHAPES], [[name, *row] for name, row in zip(found, shares, strict=True)]
    )
