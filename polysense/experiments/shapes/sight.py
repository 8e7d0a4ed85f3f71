"""Vision that touch has taught: Figures 4a and 7, and hands that hide the shape."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.experiments.shapes.recordings import RATE
from polysense.experiments.shapes.simulation import Filmed
from polysense.experiments.shapes.touch import WINDOW
from polysense.recognition import CONFUSION, IGNORANCE, OneAgainstAll, verdicts
from polysense.viewer.reports.confusion import draw_confusion_matrix
from polysense.viewer.reports.estimates import Estimate, estimate_percent
from polysense.viewer.reports.report import Report

Episodes = dict[str, list[Filmed]]  # by purpose: training, retraining, calibration and test; then by shape
BATCHES, SETTLING = 7, WINDOW // 2
ANSWERS = (*range(len(PAPER_SHAPES)), CONFUSION, IGNORANCE)


def felt_labels(touch: Any, pads: Array, pooled: bool) -> Array:
    """Touch's verdict after each sample; or, if `pooled`, its commonest verdict so far, as the monitor has it."""
    found = touch.running_scores(pads, WINDOW).argmax(1)
    votes = np.eye(len(PAPER_SHAPES))[found] * np.where(np.arange(len(found)) < SETTLING, 1e-6, 1)[:, None]
    return votes.cumsum(0).argmax(1) if pooled else found


def taught(episodes: list[Filmed], view: str, touch: Any, pooled: bool, first: int, last: int) -> tuple[Array, Array]:
    """Features between two samples of each episode, with the labels that touch gave them."""
    rows, labels = [], []
    for each in episodes:
        frames, said = (
            slice(first // each.strides[view], last // each.strides[view]),
            felt_labels(touch, each.pads[:last], pooled),
        )
        rows.append(each.features[view][frames])
        labels.append(np.full(len(rows[-1]), said[-1]) if pooled else each.at_frames(view, said)[frames])
    return np.concatenate(rows), np.concatenate(labels)


def trained(episodes: Episodes, view: str, touch: Any, ours: bool, seed: int) -> OneAgainstAll:
    model = OneAgainstAll(seed=seed) if ours else OneAgainstAll(memory=0, seed=seed)
    return model.fit(
        *taught(episodes["training"], view, touch, ours, SETTLING, len(episodes["training"][0].pads)), touch.classes_
    )


@dataclass(frozen=True)
class Course:
    """Probabilities for each test picture of each shape, by view: before retraining, and after each batch."""

    stages: list[dict[str, list[Array]]]
    blocks: dict[str, int]  # pictures in 10 s

    def hits(self, stage: int, view: str) -> list[Array]:
        return [verdicts(each) == i for i, each in enumerate(self.stages[stage][view])]

    def accuracy(self, stage: int, view: str) -> Estimate:
        return estimate_percent(self.hits(stage, view), self.blocks[view])

    def confusions(self, stage: int, view: str) -> Array:
        return np.array([100 * (verdicts(each)[:, None] == ANSWERS).mean(0) for each in self.stages[stage][view]])


def course(episodes: Episodes, fault: str, touch: Any, ours: bool, seed: int, first_view: str = "clear") -> Course:
    """Train on one view, then retrain in batches on another. `ours` pools touch's verdicts and rehearses."""
    model, test = trained(episodes, first_view, touch, ours, seed), episodes["test"]

    def tried() -> dict[str, list[Array]]:
        return {view: [model.predict_proba(each.features[view]) for each in test] for view in {"clear", fault}}

    stages, before = [tried()], deepcopy(model)
    # Only the blur's curve is drawn, and a lesson that starts again needs none before it.
    count = BATCHES if fault == "blurred" else 1
    edges = np.linspace(SETTLING, len(episodes["retraining"][0].pads), count + 1).astype(int)
    for first, last in pairwise(edges) if fault != first_view else ():
        if ours:  # as the monitor does
            model, first = deepcopy(before), SETTLING
        model.partial_fit(*taught(episodes["retraining"], fault, touch, ours, first, last))
        stages.append(tried())
    return Course(stages, {view: 10 * RATE // stride for view, stride in test[0].strides.items()})


def tell_vision(report: Report, episodes: Episodes, touch: Any, paper: Course, suffix: str = "") -> None:
    clear, block, test = paper.stages[0]["clear"], paper.blocks["clear"], episodes["test"]
    felt = [each.at_frames("clear", felt_labels(touch, each.pads, False)) for each in test]
    with report.add_figure(f"Figure 4a{suffix}. CF is confusion, and IG is ignorance.", 1, 3) as (curves, left, right):
        thresholds = np.linspace(0.02, 0.98, 49)
        found = np.array([[verdicts(each, threshold) for each in clear] for threshold in thresholds])
        for name, answer in (("right", np.arange(len(clear))[:, None]), ("CF", CONFUSION), ("IG", IGNORANCE)):
            curves.plot(thresholds, 100 * (found == answer).mean((1, 2)), label=name)
        curves.axvline(0.5, color="grey", ls=":")
        curves.set(title="Clear pictures", xlabel="Threshold", ylabel="Share of pictures, %", ylim=(0, 112))
        curves.legend(frameon=False, loc="upper center", ncols=3)
        _draw(left, "Clear", paper, 0, "clear")
        _draw(right, "Blurred", paper, 0, "blurred")
    highest = [each.argmax(1) == i for i, each in enumerate(clear)]
    # As in the paper, these two settle a confusion, and ignorance stays an error.
    by_score = [right & (verdicts(each) != IGNORANCE) for right, each in zip(highest, clear, strict=True)]
    by_touch = [verdicts(each, touch=said) == i for i, (each, said) in enumerate(zip(clear, felt, strict=True))]
    for metric, estimate, theirs in (
        ("Vision, with confusion and ignorance as errors", paper.accuracy(0, "clear"), 75),
        ("Vision, confusion settled by the highest score", estimate_percent(by_score, block), 79),
        ("Vision, confusion settled by touch", estimate_percent(by_touch, block), 81),
        ("Vision, always the highest score", estimate_percent(highest, block), None),
        ("Vision on blurred pictures", paper.accuracy(0, "blurred"), 20),
    ):
        report.add_result(f"{metric}{suffix}, %", "simulated", estimate, theirs)


def tell_recovery(report: Report, paper: Course, ours: Course, suffix: str = "") -> None:
    with report.add_figure(f"Figure 7, top{suffix}: accuracy as batches of blurred pictures are learnt.", 1, 2) as axes:
        for ax, title, each in zip(axes, ("The paper's way", "Ours"), (paper, ours), strict=True):
            for view in ("blurred", "clear"):
                value, low, high = np.array([each.accuracy(stage, view) for stage in range(BATCHES + 1)]).T
                ax.fill_between(range(BATCHES + 1), low, high, alpha=0.15)
                ax.plot(value, "o-", label=f"{view} pictures")
            ax.axhline(value[0], color="grey", ls=":", label="before the blur")
            ax.set(title=title, xlabel="Batches of 8 s", ylabel="Accuracy, %", ylim=(0, 100))
        ax.legend(frameon=False, loc="lower right")
    with report.add_figure(f"Figure 7, bottom{suffix}: our way.", 1, 3) as axes:
        _draw(axes[0], "Clear, before", ours, 0, "clear")
        _draw(axes[1], "Blurred, before", ours, 0, "blurred")
        _draw(axes[2], "Blurred, after", ours, -1, "blurred")
    for way, each in (("The paper's retraining", paper), ("Our retraining", ours)):
        lost = [a.astype(float) - b for a, b in zip(each.hits(0, "clear"), each.hits(-1, "blurred"), strict=True)]
        for metric, estimate, theirs in (
            ("clear pictures before, %", each.accuracy(0, "clear"), 75),
            ("blurred pictures after, %", each.accuracy(-1, "blurred"), 69.1),
            ("points short of clear sight", estimate_percent(lost, each.blocks["clear"]), 5.9),
            ("clear pictures after, %", each.accuracy(-1, "clear"), None),
        ):
            report.add_result(f"{way}{suffix}: {metric}", "simulated", estimate, theirs)


def tell_hands(report: Report, episodes: Episodes, late: Course, always: Course) -> None:
    report.add_section(
        "Hands that hide the shape",
        "The paper's pictures have no hands in them. Here the same episodes are also drawn with the hands.",
    )
    test = episodes["test"]
    with report.add_figure("The camera's view: clear, blurred, and with the hands.", 3, len(test), 1.85) as axes:
        pictures = [each.stills[view] for view in ("clear", "blurred", "hands") for each in test]
        for ax, picture in zip(axes, pictures, strict=True):
            ax.imshow(picture)
            ax.axis("off")
        for ax, shape in zip(axes, PAPER_SHAPES, strict=False):
            ax.set_title(shape)
    seen, block = always.stages[0]["hands"], always.blocks["hands"]
    frames = WINDOW // test[0].strides["hands"]
    sight = [np.lib.stride_tricks.sliding_window_view(each, frames, axis=0).mean(2) for each in seen]
    for metric, estimate in (
        ("trained without them", late.accuracy(0, "hands")),
        ("after seven batches with them", late.accuracy(-1, "hands")),
        ("trained with them from the start", always.accuracy(0, "hands")),
        (
            "the same by the highest score",
            estimate_percent([each.argmax(1) == i for i, each in enumerate(seen)], block),
        ),
        ("the same over 8 s", estimate_percent([each.argmax(1) == i for i, each in enumerate(sight)], 2 * block)),
    ):
        report.add_result(f"Vision past the hands, {metric}, %", "simulated", estimate)


def _draw(ax: Any, title: str, found: Course, stage: int, view: str) -> None:
    draw_confusion_matrix(ax, title, found.confusions(stage, view), PAPER_SHAPES, [*PAPER_SHAPES, "CF", "IG"])
