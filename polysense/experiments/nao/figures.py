"""Figures 6 and 7, and what the robot saw."""

from importlib import import_module

import numpy as np

from polysense.experiments.nao.runs import MICROPHONES, OBJECTS, Samples, make_environments, succeeded
from polysense.recognition.nao.descriptors import segment_foreground, subtract_noise
from polysense.recognition.nao.exploration import CLIP_SAMPLES
from polysense.recognition.nao.integration import GROUPS, Whitening
from polysense.viewer.reports.report import Report

PLACES = ("stick", "table", "left hand", "left upper arm")


def tell_senses(report: Report, training: Samples, seed: int) -> None:
    report.add_section("What the robot sensed", "Each outline is what background subtraction found.")
    runs = {
        (variant, name): succeeded(make_environments(variant, "train", 320), seed, name)[0]
        for variant in ("controlled", "uncontrolled")
        for name in OBJECTS
    }
    with report.add_figure("The eleven objects, controlled and then uncontrolled.", 4, 6, 1.6) as axes:
        for ax in axes:
            ax.axis("off")
        for ax, ((_, name), run) in zip(np.delete(axes, [11, 23]), runs.items(), strict=True):
            ax.imshow(run.picture)
            ax.contour(segment_foreground(run.background, run.picture), [0.5], colors="lime", linewidths=0.7)
            ax.set_title(name.replace("_", " "), size=8)
    run = runs["controlled", "red_softball"]
    with report.add_figure(
        "Figure 6: the red ball sliding along the stick, after spectral subtraction.", 4, 1, 1.1
    ) as axes:
        for ax, k, place, clean in zip(
            axes, MICROPHONES, PLACES, subtract_noise(run.slide.T, run.quiet.T), strict=True
        ):
            ax.plot(np.arange(CLIP_SAMPLES) / CLIP_SAMPLES, clean, lw=0.3)
            ax.set(ylabel="m/s²", xlim=(0, 1))
            ax.text(0.01, 0.85, f"Channel {k}: {place}", transform=ax.transAxes)
        ax.set_xlabel("Seconds")
    white = Whitening().fit(training.descriptors).transform(training.descriptors)
    inputs = {
        "Haptic shape only": training.descriptors["haptic_shape"],
        "All haptic properties, as the network gets them": np.hstack([white[name] for name in GROUPS["haptic"]]),
    }
    colours = import_module("matplotlib").colormaps["tab20"].colors
    with report.add_figure("Figure 7: the training samples' first two principal components.", 1, 2, 4) as axes:
        for ax, (title, rows) in zip(axes, inputs.items(), strict=True):
            flat = import_module("sklearn.decomposition").PCA(2, random_state=0).fit_transform(rows)
            for i, name in enumerate(OBJECTS):
                ax.scatter(
                    *flat[training.labels == name].T, 18, color=colours[2 * i % 19], label=name.replace("_", " ")
                )
            ax.set(title=title, xticks=[], yticks=[])
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
