"""Figures 6 and 7, and what the robot saw."""

import numpy as np

from polysense.experiments.nao.runs import OBJECTS, VARIANTS, Samples, explore_until_success, make_environments
from polysense.recognition.nao.descriptors import segment_foreground, subtract_noise
from polysense.recognition.nao.exploration import CLIP_SAMPLES, Exploration
from polysense.recognition.nao.integration import GROUPS, Whitening
from polysense.viewer.reports.report import Report, add_side_legend

MICROPHONE_PLACES = ("stick", "table", "left hand", "left upper arm")
THUMBNAIL_WIDTH = 320  # pixels


def report_senses(report: Report, training: Samples, seed: int) -> None:
    """Add the objects as the camera saw them, the sound of one, and the haptic descriptors' principal components.

    Args:
        report: The report to add to.
        training: One training set.
        seed: Of the runs that are made for the images and the sound.
    """
    report.add_section("What the robot sensed", "Each outline is what background subtraction found.")
    runs = {}
    for variant in VARIANTS:
        environments = make_environments(variant, "train", THUMBNAIL_WIDTH)
        runs[variant] = {name: explore_until_success(environments, seed, name)[0] for name in OBJECTS}
    _plot_objects(report, runs)
    _plot_sound(report, runs["controlled"]["red_softball"])
    _plot_principal_components(report, training)


def _plot_objects(report: Report, runs: dict[str, dict[str, Exploration]]) -> None:
    with report.add_figure("The eleven objects, controlled and then uncontrolled.", 4, 6, height=1.6) as axes:
        for ax in axes:
            ax.axis("off")
        for variant_axes, variant_runs in zip(axes.reshape(len(runs), -1), runs.values(), strict=True):
            for ax, (name, run) in zip(variant_axes, variant_runs.items(), strict=False):
                ax.imshow(run.picture)
                ax.contour(segment_foreground(run.background, run.picture), [0.5], colors="lime", linewidths=0.7)
                ax.set_title(name.replace("_", " "), size=8)


def _plot_sound(report: Report, run: Exploration) -> None:
    times = np.arange(CLIP_SAMPLES) / CLIP_SAMPLES  # a clip is one second long
    denoised = subtract_noise(run.slide.T, run.quiet.T)
    caption = "Figure 6: the red ball sliding along the stick, after spectral subtraction."
    with report.add_figure(caption, rows=len(MICROPHONE_PLACES), height=1.1) as axes:
        for channel, (ax, place) in enumerate(zip(axes, MICROPHONE_PLACES, strict=True)):
            ax.plot(times, denoised[channel], lw=0.3)
            ax.set(ylabel="m/s²", xlim=(0, 1))
            ax.text(0.01, 0.85, f"Channel {channel}: {place}", transform=ax.transAxes)
        axes[-1].set_xlabel("Seconds")


def _plot_principal_components(report: Report, training: Samples) -> None:
    from matplotlib import colormaps
    from sklearn.decomposition import PCA

    whitened = Whitening().fit(training.descriptors).transform(training.descriptors)
    inputs = {
        "Haptic shape only": training.descriptors["haptic_shape"],
        "All haptic properties, as the network gets them": np.hstack([whitened[name] for name in GROUPS["haptic"]]),
    }
    caption = "Figure 7: the training samples' first two principal components."
    with report.add_figure(caption, columns=2, height=4) as axes:
        for ax, (title, rows) in zip(axes, inputs.items(), strict=True):
            components = PCA(2, random_state=0).fit_transform(rows)
            for i, name in enumerate(OBJECTS):
                colour = colormaps["tab20"](2 * i % 19)  # its ten dark colours, and then the light ones
                ax.scatter(*components[training.labels == name].T, s=18, color=colour, label=name.replace("_", " "))
            ax.set(title=title, xticks=[], yticks=[])
        add_side_legend(axes[-1])
