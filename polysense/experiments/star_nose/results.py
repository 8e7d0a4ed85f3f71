"""Figures 3 and 4: accuracy, in the laboratory and under each hazard."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polysense.experiments.star_nose.episodes import CATEGORIES, CLASSES, COATINGS, CONCENTRATIONS, GASES
from polysense.experiments.star_nose.evaluation import (
    DEAD_SHARES,
    FEW_SHOT_EPISODES,
    HAZARD_MODELS,
    NO_GAS,
    NOISE_LEVELS,
    NOISE_SCALES,
    OURS,
    PAPER_ACCURACY,
    Evaluation,
    Predictions,
)
from polysense.sim.sensors.olfaction.star_nose.elements import STAR_NOSE_ELEMENTS
from polysense.viewer.reports.confusion import compute_confusion_matrix, draw_confusion_matrix
from polysense.viewer.reports.estimates import estimate_percent, estimate_proportion
from polysense.viewer.reports.report import BLUE, LIGHT_GREY, VERMILION, Report, add_top_legend

COLOURS = {"smell": "#009e73", "touch": BLUE, "BOT": "#e69f00", "BOT-M": VERMILION, OURS: "#6a3d9a"}
TITLES = {name: name for name in PAPER_ACCURACY} | {
    "smell": "Smell alone",
    "touch": "Touch alone",
    OURS: f"Ours ({OURS})",
}
# The accuracy in % that the paper's BOT-M stays above under each hazard.
PAPER_LOWER_BOUNDS = {"acetone": 99, "ammonia": 80, "blocked": 99, "dead": 80}
_CATEGORY_OF_CLASS = {name: category for category, names in CATEGORIES.items() for name in names}
_LEGEND_COLUMNS = len(HAZARD_MODELS) + 1


def report_accuracy(
    report: Report, evaluations: dict[str, Evaluation], few_shot: Evaluation, sample_count: int, episode_count: int
) -> None:
    """Add Figure 3: each model's accuracy without hazards.

    Args:
        report: The report to add to.
        evaluations: By model.
        few_shot: That of smell alone, trained on a few episodes.
        sample_count: In the dataset, for training and test together.
        episode_count: The episodes that they were drawn from.
    """
    report.add_section(
        "Figure 3: naming eleven objects",
        f"{sample_count:,} samples from {episode_count:,} episodes of TouchSmell-v0 on MuJoCo, split four to one by "
        "object instance. The paper split its real samples at random. Half of the worn clothes smell as an arm or a "
        "leg does. Intervals resample episodes. Nothing was chosen on these test instances.",
    )
    tests = {name: evaluation.predictions["test"] for name, evaluation in evaluations.items()}
    for name, predictions in tests.items():
        accuracy = predictions.estimate_accuracy()
        report.add_result(f"{TITLES[name]}, eleven classes, %", "simulated", accuracy, PAPER_ACCURACY[name])
    gain = estimate_percent([tests[OURS].score_episodes() - tests["BOT-M"].score_episodes()])
    report.add_result("Ours less BOT-M, on the same episodes, points", "simulated", gain)
    for name, predictions in tests.items():
        accuracy = _map_to_categories(predictions).estimate_accuracy()
        report.add_result(f"{TITLES[name]}, five categories, %", "simulated", accuracy)
    accuracy = few_shot.predictions["test"].estimate_accuracy()
    report.add_result(f"Smell alone, trained on {FEW_SHOT_EPISODES} episodes a class, %", "simulated", accuracy)
    report.add_text(
        "Each single sense scores more than the paper's. Here there are hundreds of instances of a class to learn "
        f"from; the last row shows smell with {FEW_SHOT_EPISODES}, as the real recordings allow. The simulated sensors "
        "and room are also the same every day, and the hand always approaches in the same way, so even a smell's "
        "timing tells of the object's height."
    )

    class_names = [name.replace("_", " ") for name in CLASSES]
    with report.add_figure("Figures 3b and 3c, with smell alone and our model beside them.", 2, 2, 4.3) as axes:
        for ax, name in zip(axes, ("touch", "BOT-M", "smell", OURS), strict=True):
            _plot_confusion_matrix(ax, TITLES[name], tests[name], CLASSES, class_names)
    category_names = [name.replace(" ", "\n") for name in CATEGORIES]
    with report.add_figure("The paper's five categories.", columns=3, height=3.6) as axes:
        for ax, name in zip(axes, ("smell", "touch", "BOT-M"), strict=True):
            _plot_confusion_matrix(ax, TITLES[name], _map_to_categories(tests[name]), list(CATEGORIES), category_names)
    with report.add_figure("Figures 3d and 3e. The paper's BOT-M settles after about 20 cycles.", columns=3) as axes:
        _plot_accuracy_bars(axes[0], tests)
        _plot_learning_curves(axes[1], axes[2], evaluations["BOT-M"])


def _map_to_categories(predictions: Predictions) -> Predictions:
    predicted = np.array([_CATEGORY_OF_CLASS[name] for name in predictions.predicted])
    labels = np.array([_CATEGORY_OF_CLASS[name] for name in predictions.labels])
    return predictions._replace(predicted=predicted, labels=labels)


def _plot_confusion_matrix(
    ax: Any, title: str, predictions: Predictions, classes: Sequence[str], names: Sequence[str]
) -> None:
    matrix = compute_confusion_matrix(predictions.labels, predictions.predicted, classes)
    draw_confusion_matrix(ax, title, matrix, names, names)


def _plot_accuracy_bars(ax: Any, tests: dict[str, Predictions]) -> None:
    positions = np.arange(len(tests))
    accuracy, low, high = np.array([predictions.estimate_accuracy() for predictions in tests.values()]).T
    ax.bar(positions - 0.2, [PAPER_ACCURACY[name] or 0 for name in tests], 0.4, color=LIGHT_GREY, label="Paper, real")
    ax.bar(positions + 0.2, accuracy, 0.4, yerr=[accuracy - low, high - accuracy], label="Simulated")
    ax.set_xticks(positions, list(tests), rotation=35)
    ax.set(ylabel="Accuracy, %", ylim=(0, 118), yticks=range(0, 101, 20))
    ax.legend(ncols=2, frameon=False, loc="upper center")


def _plot_learning_curves(accuracy_ax: Any, loss_ax: Any, evaluation: Evaluation) -> None:
    loss, training_accuracy, test_accuracy = evaluation.learning_curve.T
    cycles = np.arange(len(loss)) + 1
    accuracy_ax.plot(cycles, 100 * training_accuracy, label="Training")
    accuracy_ax.plot(cycles, 100 * test_accuracy, label="Test")
    accuracy_ax.legend(frameon=False)
    loss_ax.semilogy(cycles, loss)
    for ax, label in ((accuracy_ax, "Accuracy, %"), (loss_ax, "Loss")):
        ax.set(xlabel="Cycle of BOT-M's training", ylabel=label, xticks=range(0, 21, 5))


def report_hazards(report: Report, evaluations: dict[str, Evaluation]) -> None:
    """Add Figures 3f and 4: accuracy under noise, gas, debris, dead sensors and coatings.

    Args:
        report: The report to add to.
        evaluations: By model.
    """
    report.add_section(
        "Figures 3f and 4: hazards",
        "The BOT networks are trained without any hazard, and weigh their senses by how healthy each looks. Ours is "
        "also trained with noise, dead sensors and swapped fingers, but never with gas, water or mud.",
    )
    caption = "Figure 3f. The paper does not say what its noise is a share of, so both likely readings are shown."
    with report.add_figure(caption, columns=2) as axes:
        for ax, scale in zip(axes, NOISE_SCALES, strict=True):
            noisy: dict[float, Any] = {0.0: "test", **{level: (scale, level) for level in NOISE_LEVELS}}
            _report_sweep(report, ax, evaluations, f"noise as a share of each sense's {scale}", noisy)
        add_top_legend(axes[0], _LEGEND_COLUMNS)

    caption = "Figure 4c: arms and legs. The paper's BOT-M stays above the dotted line."
    with report.add_figure(caption, columns=2) as axes:
        for ax, gas in zip(axes, GASES, strict=True):
            _report_sweep(report, ax, evaluations, f"ppm of {gas}", {ppm: (gas, ppm) for ppm in CONCENTRATIONS})
            ax.axhline(PAPER_LOWER_BOUNDS[gas], color="k", ls=":", lw=1)
        add_top_legend(axes[0], _LEGEND_COLUMNS)

    caption = (
        "Figures 4e and 4g: arms. Fingers count as blocked if they press on concrete more than on the arm. The paper's "
        "BOT-M stays above the dotted line."
    )
    blocked = {key[1]: key for key in evaluations[OURS].predictions if key[0] == "blocked"}
    dead: dict[float, Any] = {0.0: "test", **{share: ("dead", share) for share in DEAD_SHARES}}
    with report.add_figure(caption, columns=2) as axes:
        _report_sweep(report, axes[0], evaluations, "fingers blocked", blocked)
        _report_sweep(report, axes[1], evaluations, "share of sensors dead", dead, only_class="arm")
        for ax, hazard in zip(axes, ("blocked", "dead"), strict=True):
            ax.axhline(PAPER_LOWER_BOUNDS[hazard], color="k", ls=":", lw=1)
        add_top_legend(axes[0], _LEGEND_COLUMNS)
    _report_all_classes(report, evaluations)


def _report_sweep(
    report: Report,
    ax: Any,
    evaluations: dict[str, Evaluation],
    hazard: str,
    tests: dict[float, Any],
    only_class: str | None = None,
) -> None:
    """Record and plot each model's accuracy, and BOT-M's without its automatic weights. `tests` are keys by level."""
    levels = list(tests)
    lines = [(name, False) for name in HAZARD_MODELS] + [("BOT-M", True)]
    for name, equal_weights in lines:
        title = f"{TITLES[name]}, equal weights" if equal_weights else TITLES[name]
        estimates = []
        for level, key in tests.items():
            predictions = evaluations[name].predictions[key]
            if only_class:
                rows = predictions.labels == only_class
                predictions = Predictions(*(field[rows] for field in predictions))
            if equal_weights:
                predictions = predictions._replace(predicted=predictions.unweighted)
            estimates.append(predictions.estimate_accuracy())
            report.add_result(f"{title}, {hazard} {level:g}, %", "simulated", estimates[-1], shown=False)
        accuracy, low, high = np.array(estimates).T
        ax.plot(levels, accuracy, "--" if equal_weights else "o-", ms=3, color=COLOURS[name], label=title)
        if not equal_weights:
            ax.fill_between(levels, low, high, color=COLOURS[name], alpha=0.1, lw=0)
    label = hazard if hazard.startswith("ppm") else hazard.capitalize()
    ax.set(xlabel=label, ylabel="Accuracy, %", ylim=(-3, 103), xticks=levels)


def _report_all_classes(report: Report, evaluations: dict[str, Evaluation]) -> None:
    tests: dict[str, Any] = {coating: coating for coating in COATINGS}
    tests |= {f"{share:.0%} dead": ("dead", share) for share in DEAD_SHARES[1::2]}
    rows = []
    for name in HAZARD_MODELS:
        accuracies = {hazard: evaluations[name].predictions[key].estimate_accuracy() for hazard, key in tests.items()}
        for hazard, accuracy in accuracies.items():
            report.add_result(f"{TITLES[name]}, eleven classes, {hazard}, %", "simulated", accuracy, shown=False)
        rows.append([TITLES[name], *accuracies.values()])
    report.add_table("All eleven classes: accuracy in %, simulated.", ["Model", *tests], rows)


def report_warnings(report: Report, evaluations: dict[str, Evaluation]) -> None:
    """Add how often the models warn of gas, and reject objects that they were not trained on.

    Args:
        report: The report to add to.
        evaluations: By model.
    """
    report.add_section("Warnings, and unknown objects", "The strangers are the NAO's eleven toys and sponges.")
    sensor_gases = [element.name for element in STAR_NOSE_ELEMENTS]
    warnings = evaluations["BOT-M"].warnings
    outcomes = {}
    for gas in GASES:
        warned_of = np.concatenate([warnings[gas, ppm].gas for ppm in CONCENTRATIONS])
        outcomes[f"Warned of {gas}, by name, %"] = warned_of == sensor_gases.index(gas)
    outcomes["Warned of gas in clean air, %"] = warnings["test"].gas != NO_GAS
    for name in ("BOT-M", OURS):
        for key, objects in (("strangers", "strangers"), ("test", "known classes")):
            outcomes[f"{TITLES[name]}: {objects} called unknown, %"] = evaluations[name].warnings[key].unknown
    for metric, happened in outcomes.items():
        report.add_result(metric, "simulated", estimate_proportion(happened))
