"""Vision that is trained on touch's pseudo-labels: Figures 4a and 7, and occlusion by the hands."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.experiments.shapes.recordings import RATE
from polysense.experiments.shapes.simulation import Video
from polysense.experiments.shapes.touch import WINDOW
from polysense.recognition import CONFUSION, IGNORANCE, OneAgainstAll, verdicts
from polysense.viewer.reports.confusion import draw_confusion_matrix
from polysense.viewer.reports.estimates import Estimate, estimate_percent
from polysense.viewer.reports.report import Report

Episodes = dict[str, list[Video]]  # by purpose: training, retraining, calibration and test; then one for each shape

BATCHES = 7  # of retraining
SETTLING_SAMPLES = WINDOW // 2  # at the start of an episode, before touch is trusted
BOOTSTRAP_BLOCK = 10 * RATE  # samples of the pads whose frames are resampled together
OUTCOMES = (*range(len(PAPER_SHAPES)), CONFUSION, IGNORANCE)


@dataclass(frozen=True)
class Retraining:
    """A visual classifier's output on the test episodes, before retraining and after each batch.

    Attributes:
        stages: For each stage, by view, each shape's (frames, shapes) probabilities.
        blocks: By view, how many frames the bootstrap resamples together.
    """

    stages: list[dict[str, list[Array]]]
    blocks: dict[str, int]

    def score_frames(self, stage: int, view: str) -> list[Array]:
        """Score the test frames, with confusion and ignorance as errors.

        Args:
            stage: 0 is before retraining, and -1 after it.
            view: The view.

        Returns:
            For each shape, (frames,) whether each was classified rightly.
        """
        return [verdicts(probabilities) == label for label, probabilities in enumerate(self.stages[stage][view])]

    def estimate_accuracy(self, stage: int, view: str) -> Estimate:
        """Average `score_frames` over the shapes.

        Args:
            stage: 0 is before retraining, and -1 after it.
            view: The view.

        Returns:
            The accuracy in %.
        """
        return estimate_percent(self.score_frames(stage, view), self.blocks[view])


def _predict_by_touch(teacher: Any, pads: Array) -> Array:
    """(samples,) touch's prediction after each sample."""
    return teacher.running_scores(pads, WINDOW).argmax(axis=1)


def _take_majority_vote(predictions: Array) -> int:
    """The commonest prediction, as the monitor has it. Those from before touch has settled only break ties."""
    weights = np.where(np.arange(len(predictions)) < SETTLING_SAMPLES, 1e-6, 1)
    return int(np.bincount(predictions, weights).argmax())


def _label_frames(
    videos: list[Video], view: str, teacher: Any, by_vote: bool, first: int, last: int
) -> tuple[Array, Array]:
    """The features of each episode's frames between two samples, and touch's pseudo-labels for them."""
    features = []
    labels = []
    for video in videos:
        frames = slice(first // video.strides[view], last // video.strides[view])
        predictions = _predict_by_touch(teacher, video.pads[:last])
        features.append(video.features[view][frames])
        if by_vote:
            labels.append(np.full(len(features[-1]), _take_majority_vote(predictions)))
        else:
            labels.append(video.select_at_frames(view, predictions)[frames])
    return np.concatenate(features), np.concatenate(labels)


def train_vision(episodes: Episodes, view: str, teacher: Any, ours: bool, seed: int) -> OneAgainstAll:
    """Train a visual classifier on touch's pseudo-labels.

    Args:
        episodes: Its `training` episodes are used.
        view: The view to train on.
        teacher: The touch classifier.
        ours: Label by touch's majority vote, and keep a memory to rehearse from. The paper does neither.
        seed: Of the training.

    Returns:
        The classifier.
    """
    training = episodes["training"]
    features, labels = _label_frames(training, view, teacher, ours, SETTLING_SAMPLES, len(training[0].pads))
    model = OneAgainstAll(seed=seed) if ours else OneAgainstAll(memory=0, seed=seed)
    return model.fit(features, labels, teacher.classes_)


def train_and_retrain(
    episodes: Episodes, first_view: str, later_view: str, teacher: Any, ours: bool, seed: int
) -> Retraining:
    """Train on one view, then retrain in batches on another, and test at each stage.

    Args:
        episodes: The training, retraining and test episodes.
        first_view: The view to train on.
        later_view: The view to retrain on. If it is the first, there is no retraining.
        teacher: The touch classifier.
        ours: As for `train_vision`. Each stage also starts again from the first model, as the monitor does.
        seed: Of the training.

    Returns:
        The output on the clear and the later view.
    """
    test = episodes["test"]
    model = train_vision(episodes, first_view, teacher, ours, seed)

    def predict_test() -> dict[str, list[Array]]:
        return {view: [model.predict_proba(video.features[view]) for video in test] for view in ("clear", later_view)}

    stages = [predict_test()]
    if later_view != first_view:
        initial_model = deepcopy(model)
        retraining = episodes["retraining"]
        # Only the blur's curve is drawn, and a stage that starts again needs none before it.
        batches = BATCHES if later_view == "blurred" else 1
        edges = np.linspace(SETTLING_SAMPLES, len(retraining[0].pads), batches + 1).astype(int)
        for first, last in pairwise(edges):
            if ours:
                model = deepcopy(initial_model)
                first = SETTLING_SAMPLES
            model.partial_fit(*_label_frames(retraining, later_view, teacher, ours, first, last))
            stages.append(predict_test())
    blocks = {view: BOOTSTRAP_BLOCK // stride for view, stride in test[0].strides.items()}
    return Retraining(stages, blocks)


def _score_by_argmax(probabilities_by_shape: list[Array]) -> list[Array]:
    return [probabilities.argmax(axis=1) == label for label, probabilities in enumerate(probabilities_by_shape)]


def report_vision(report: Report, episodes: Episodes, teacher: Any, paper: Retraining, suffix: str = "") -> None:
    """Add Figure 4a and the accuracy of vision before any retraining.

    Args:
        report: The report to add to.
        episodes: Its `test` episodes are used.
        teacher: The touch classifier.
        paper: Vision, trained in the paper's way.
        suffix: Added to each name, to tell one backbone from another.
    """
    clear = paper.stages[0]["clear"]
    with report.add_figure(f"Figure 4a{suffix}. CF is confusion, and IG is ignorance.", columns=3) as axes:
        _plot_threshold_sweep(axes[0], clear)
        _plot_confusion_matrix(axes[1], "Clear", paper.stages[0]["clear"])
        _plot_confusion_matrix(axes[2], "Blurred", paper.stages[0]["blurred"])

    # As in the paper, the highest score or touch settles a confusion, and ignorance stays an error.
    by_argmax = _score_by_argmax(clear)
    settled_by_score = []
    settled_by_touch = []
    for label, (probabilities, video) in enumerate(zip(clear, episodes["test"], strict=True)):
        by_touch = video.select_at_frames("clear", _predict_by_touch(teacher, video.pads))
        settled_by_score.append(by_argmax[label] & (verdicts(probabilities) != IGNORANCE))
        settled_by_touch.append(verdicts(probabilities, touch=by_touch) == label)

    block = paper.blocks["clear"]
    for metric, accuracy, published in (
        ("Vision, with confusion and ignorance as errors", paper.estimate_accuracy(0, "clear"), 75),
        ("Vision, confusion settled by the highest score", estimate_percent(settled_by_score, block), 79),
        ("Vision, confusion settled by touch", estimate_percent(settled_by_touch, block), 81),
        ("Vision, always the highest score", estimate_percent(by_argmax, block), None),
        ("Vision on blurred pictures", paper.estimate_accuracy(0, "blurred"), 20),
    ):
        report.add_result(f"{metric}{suffix}, %", "simulated", accuracy, published)


def report_recovery(report: Report, paper: Retraining, ours: Retraining, suffix: str = "") -> None:
    """Add Figure 7: how vision recovers as it is retrained on blurred images.

    Args:
        report: The report to add to.
        paper: Retraining in the paper's way.
        ours: Retraining in ours.
        suffix: Added to each name, to tell one backbone from another.
    """
    caption = f"Figure 7, top{suffix}: accuracy as batches of blurred images are learnt."
    with report.add_figure(caption, columns=2) as axes:
        _plot_recovery(axes[0], "The paper's way", paper)
        _plot_recovery(axes[1], "Ours", ours)
        axes[1].legend(frameon=False, loc="lower right")
    with report.add_figure(f"Figure 7, bottom{suffix}: our way.", columns=3) as axes:
        _plot_confusion_matrix(axes[0], "Clear, before", ours.stages[0]["clear"])
        _plot_confusion_matrix(axes[1], "Blurred, before", ours.stages[0]["blurred"])
        _plot_confusion_matrix(axes[2], "Blurred, after", ours.stages[-1]["blurred"])

    for method, retraining in (("The paper's retraining", paper), ("Our retraining", ours)):
        pairs = zip(retraining.score_frames(0, "clear"), retraining.score_frames(-1, "blurred"), strict=True)
        shortfalls = [before.astype(float) - after for before, after in pairs]
        for metric, estimate, published in (
            ("clear pictures before, %", retraining.estimate_accuracy(0, "clear"), 75),
            ("blurred pictures after, %", retraining.estimate_accuracy(-1, "blurred"), 69.1),
            ("points short of clear sight", estimate_percent(shortfalls, retraining.blocks["clear"]), 5.9),
            ("clear pictures after, %", retraining.estimate_accuracy(-1, "clear"), None),
        ):
            report.add_result(f"{method}{suffix}: {metric}", "simulated", estimate, published)


def report_occlusion(report: Report, episodes: Episodes, later: Retraining, always: Retraining) -> None:
    """Add the accuracy of vision with the hands in the image.

    Args:
        report: The report to add to.
        episodes: Its `test` episodes are used.
        later: Vision that was trained without the hands, and retrained with them.
        always: Vision that was trained with them from the start.
    """
    report.add_section(
        "Hands that hide the shape",
        "The paper's images have no hands in them. Here the same episodes are also rendered with the hands.",
    )
    test = episodes["test"]
    with report.add_figure("The camera's view: clear, blurred, and with the hands.", 3, len(test), 1.85) as axes:
        images = [video.last_frames[view] for view in ("clear", "blurred", "hands") for video in test]
        for ax, image in zip(axes, images, strict=True):
            ax.imshow(image)
            ax.axis("off")
        for ax, shape in zip(axes[: len(test)], PAPER_SHAPES, strict=True):
            ax.set_title(shape)

    by_frame = always.stages[0]["hands"]
    block = always.blocks["hands"]
    window = WINDOW // test[0].strides["hands"]
    by_window = [sliding_window_view(probabilities, window, axis=0).mean(axis=2) for probabilities in by_frame]
    for metric, accuracy in (
        ("trained without them", later.estimate_accuracy(0, "hands")),
        ("after seven batches with them", later.estimate_accuracy(-1, "hands")),
        ("trained with them from the start", always.estimate_accuracy(0, "hands")),
        ("the same by the highest score", estimate_percent(_score_by_argmax(by_frame), block)),
        ("the same over 8 s", estimate_percent(_score_by_argmax(by_window), 2 * block)),
    ):
        report.add_result(f"Vision past the hands, {metric}, %", "simulated", accuracy)


def _plot_threshold_sweep(ax: Any, probabilities_by_shape: list[Array]) -> None:
    thresholds = np.linspace(0.02, 0.98, 49)
    outcomes = np.array(
        [[verdicts(probabilities, threshold) for probabilities in probabilities_by_shape] for threshold in thresholds]
    )
    labels = np.arange(len(probabilities_by_shape))[:, None]
    for name, outcome in (("right", labels), ("CF", CONFUSION), ("IG", IGNORANCE)):
        ax.plot(thresholds, 100 * (outcomes == outcome).mean(axis=(1, 2)), label=name)
    ax.axvline(0.5, color="grey", ls=":")
    ax.set(title="Clear images", xlabel="Threshold", ylabel="Share of images, %", ylim=(0, 112))
    ax.legend(frameon=False, loc="upper center", ncols=3)


def _plot_recovery(ax: Any, title: str, retraining: Retraining) -> None:
    stages = range(len(retraining.stages))
    for view in ("blurred", "clear"):
        accuracy, low, high = np.array([retraining.estimate_accuracy(stage, view) for stage in stages]).T
        ax.fill_between(stages, low, high, alpha=0.15)
        ax.plot(stages, accuracy, "o-", label=f"{view} images")
    ax.axhline(retraining.estimate_accuracy(0, "clear").value, color="grey", ls=":", label="before the blur")
    ax.set(title=title, xlabel="Batches of 8 s", ylabel="Accuracy, %", ylim=(0, 100))


def _plot_confusion_matrix(ax: Any, title: str, probabilities_by_shape: list[Array]) -> None:
    rows = [(verdicts(probabilities)[:, None] == OUTCOMES).mean(axis=0) for probabilities in probabilities_by_shape]
    draw_confusion_matrix(ax, title, 100 * np.array(rows), PAPER_SHAPES, [*PAPER_SHAPES, "CF", "IG"])
