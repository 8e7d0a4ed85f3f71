"""Figures 3 and 4: accuracy, in the laboratory and under each hazard."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polysense.experiments.star_nose.episodes import CATEGORIES, CLASSES, COATS, GASES, LEVELS
from polysense.experiments.star_nose.trials import DEAD, FEW, NOISES, OURS, PAPER, SCALES, Answers, Trial
from polysense.sim.sensors.olfaction.star_nose.elements import STAR_NOSE_ELEMENTS
from polysense.viewer.reports.confusion import draw_confusion_matrix
from polysense.viewer.reports.estimates import Estimate, estimate_percent, estimate_proportion
from polysense.viewer.reports.report import Report

NAMES = [name.replace("_", " ") for name in CLASSES]
COLOURS = {"smell": "#009e73", "touch": "#0072b2", "BOT": "#e69f00", "BOT-M": "#d55e00", OURS: "#6a3d9a"}
_CATEGORY = {name: category for category, names in CATEGORIES.items() for name in names}


def _title(name: str) -> str:
    return {"smell": "Smell alone", "touch": "Touch alone", OURS: f"Ours ({OURS})"}.get(name, name)


def _in_categories(answers: Answers) -> Answers:
    said, labels = (np.array([_CATEGORY[each] for each in names]) for names in answers[:2])
    return answers._replace(said=said, labels=labels)


def _confusions(ax: Any, title: str, answers: Answers, classes: Sequence[str], names: Sequence[str]) -> None:
    shares = [[100 * np.mean(answers.said[answers.labels == true] == said) for said in classes] for true in classes]
    draw_confusion_matrix(ax, title, np.array(shares), names, names)


def tell_accuracy(report: Report, trials: dict[str, Trial], few: Trial, counts: tuple[int, int]) -> None:
    report.add_section(
        "Figure 3: naming eleven objects",
        f"{counts[0]:,} samples from {counts[1]:,} episodes of TouchSmell-v0 on MuJoCo, split four to one by object "
        "instance. The paper split its real samples at random. Half of the worn clothes smell as an arm or a leg does. "
        "Intervals resample episodes. Nothing was chosen on these test instances.",
    )
    tests = {name: trial.answers["test"] for name, trial in trials.items()}
    for name, answers in tests.items():
        report.add_result(f"{_title(name)}, eleven classes, %", "simulated", answers.accuracy(), PAPER[name])
    gain = estimate_percent([tests[OURS].hits() - tests["BOT-M"].hits()])
    report.add_result("Ours less BOT-M, on the same episodes, points", "simulated", gain)
    for name, answers in tests.items():
        report.add_result(f"{_title(name)}, five categories, %", "simulated", _in_categories(answers).accuracy())
    report.add_result(f"Smell alone, trained on {FEW} episodes a class, %", "simulated", few.answers["test"].accuracy())
    report.add_text(
        "Each single sense scores more than the paper's. Here there are hundreds of instances of a class to learn "
        f"from; the last row shows smell with {FEW}, as the real recordings allow. The simulated sensors and room are "
        "also the same every day, and the hand always approaches in the same way, so even a smell's timing tells of "
        "the object's height."
    )
    with report.add_figure("Figures 3b and 3c, with smell alone and our model beside them.", 2, 2, 4.3) as axes:
        for ax, name in zip(axes, ("touch", "BOT-M", "smell", OURS), strict=True):
            _confusions(ax, _title(name), tests[name], CLASSES, NAMES)
    with report.add_figure("The paper's five categories.", 1, 3, 3.6) as axes:
        short = [name.replace(" interference", "\ninterference") for name in CATEGORIES]
        for ax, name in zip(axes, ("smell", "touch", "BOT-M"), strict=True):
            _confusions(ax, _title(name), _in_categories(tests[name]), list(CATEGORIES), short)
    with report.add_figure("Figures 3d and 3e. The paper's BOT-M settles after about 20 cycles.", 1, 3) as axes:
        places, found = np.arange(len(tests)), np.array([answers.accuracy() for answers in tests.values()])
        axes[0].bar(places - 0.2, [PAPER[name] or 0 for name in tests], 0.4, color="#b5bac4", label="Paper, real")
        axes[0].bar(places + 0.2, found[:, 0], 0.4, yerr=np.abs(found[:, 1:] - found[:, :1]).T, label="Simulated")
        axes[0].set_xticks(places, list(tests), rotation=35)
        axes[0].set(ylabel="% right", ylim=(0, 118), yticks=range(0, 101, 20))
        axes[0].legend(ncols=2, frameon=False, loc="upper center")
        loss, *right = trials["BOT-M"].curve.T
        for shares, label in zip(right, ("Training", "Test"), strict=True):
            axes[1].plot(np.arange(len(loss)) + 1, 100 * shares, label=label)
        axes[1].legend(frameon=False)
        axes[2].semilogy(np.arange(len(loss)) + 1, loss)
        for ax, label in zip(axes[1:], ("% right", "Loss"), strict=True):
            ax.set(xlabel="Cycle of BOT-M's training", ylabel=label, xticks=range(0, 21, 5))


def _curves(
    report: Report, ax: Any, trials: dict[str, Trial], what: str, tests: dict[float, Any], only: Any = None
) -> None:
    """A line for each model over the levels of a hazard, and one for BOT-M without its automatic weights."""
    for name, unaided in (*((name, False) for name in COLOURS), ("BOT-M", True)):
        title, found = _title(name) + ", equal weights" * unaided, []
        for level, key in tests.items():
            answers = trials[name].answers[key]
            answers = Answers(*(each[answers.labels == only] for each in answers)) if only else answers
            found.append(answers.accuracy(unaided))
            report.add_result(f"{title}, {what} {level:g}, %", "simulated", found[-1], shown=False)
        values, low, high = np.array(found).T
        ax.plot(list(tests), values, "--" if unaided else "o-", ms=3, color=COLOURS[name], label=title)
        ax.fill_between(list(tests), low, high, color=COLOURS[name], alpha=0.1 * (not unaided), lw=0)
    ax.set(
        xlabel=what if what.startswith("ppm") else what.capitalize(),
        ylabel="% right",
        ylim=(-3, 103),
        xticks=list(tests),
    )


def _legend(axes: Any) -> None:
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)


def tell_hazards(report: Report, trials: dict[str, Trial]) -> None:
    report.add_section(
        "Figures 3f and 4: hazards",
        "The BOT networks are trained without any hazard, and weigh their senses by how healthy each looks. Ours is "
        "also trained with noise, dead sensors and swapped fingers, but never with gas, water or mud.",
    )
    caption = "Figure 3f. The paper does not say what its noise is a share of, so both likely readings are shown."
    with report.add_figure(caption, 1, 2) as axes:
        for ax, scale in zip(axes, SCALES, strict=True):
            levels = {0.0: "test", **{level: (scale, level) for level in NOISES}}
            _curves(report, ax, trials, f"noise as a share of each sense's {scale}", levels)
        _legend(axes)
    caption = "Figure 4c: arms and legs. The paper's BOT-M stays above the dotted line."
    with report.add_figure(caption, 1, 2) as axes:
        for ax, gas, paper in zip(axes, GASES, (99, 80), strict=True):
            _curves(report, ax, trials, f"ppm of {gas}", {ppm: (gas, ppm) for ppm in LEVELS})
            ax.axhline(paper, color="k", ls=":", lw=1)
        _legend(axes)
    caption = (
        "Figures 4e and 4g: arms. Fingers count as blocked if they press on concrete more than on the arm. The paper's "
        "BOT-M stays above the dotted line."
    )
    with report.add_figure(caption, 1, 2) as axes:
        blocked = {key[1]: key for key in trials[OURS].answers if key[0] == "blocked"}
        _curves(report, axes[0], trials, "fingers blocked", blocked)
        _curves(
            report, axes[1], trials, "share of sensors dead", {0.0: "test", **{s: ("dead", s) for s in DEAD}}, "arm"
        )
        for ax, paper in zip(axes, (99, 80), strict=True):
            ax.axhline(paper, color="k", ls=":", lw=1)
        _legend(axes)
    tests = {**{coat: coat for coat in COATS}, **{f"{share:.0%} dead": ("dead", share) for share in DEAD[1::2]}}
    rows = []
    for name in COLOURS:
        found = {hazard: trials[name].answers[key].accuracy() for hazard, key in tests.items()}
        for hazard, each in found.items():
            report.add_result(f"{_title(name)}, eleven classes, {hazard}, %", "simulated", each, shown=False)
        rows.append([_title(name), *found.values()])
    report.add_table("All eleven classes, % right, simulated.", ["Model", *tests], rows)


def tell_doubts(report: Report, trials: dict[str, Trial]) -> None:
    report.add_section("Warnings, and unknown objects", "The strangers are the NAO's eleven toys and sponges.")
    sensors, verdicts = [element.name for element in STAR_NOSE_ELEMENTS], trials["BOT-M"].verdicts
    found: dict[str, Estimate] = {}
    for gas in GASES:
        warned = np.concatenate([verdicts[gas, ppm][:, 1] for ppm in LEVELS])
        found[f"Warned of {gas}, by name, %"] = estimate_proportion(warned == sensors.index(gas))
    found["Warned of gas in clean air, %"] = estimate_proportion(verdicts["test"][:, 1] >= 0)
    for name in ("BOT-M", OURS):
        for key, what in (("strangers", "strangers"), ("test", "known classes")):
            found[f"{_title(name)}: {what} called unknown, %"] = estimate_proportion(trials[name].verdicts[key][:, 0])
    for metric, each in found.items():
        report.add_result(metric, "simulated", each)
