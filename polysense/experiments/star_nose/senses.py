"""Figure 2, and the t-SNE plots: what the hand's sensors give."""

from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.envs.env import RigEnv
from polysense.envs.star_nose.touch_smell import TAXEL_ROWS, touch_smell
from polysense.experiments.star_nose.episodes import CLASSES, STREAMS, SampleSet, record_episode
from polysense.recognition.star_nose.samples import compute_gas_responses, find_feature_points
from polysense.sim.hazards import InterferingGas
from polysense.sim.sensors.olfaction.star_nose.elements import STAR_NOSE_ELEMENTS
from polysense.viewer.reports.estimates import Estimate
from polysense.viewer.reports.report import BLUE, LIGHT_GREY, VERMILION, Report, add_side_legend

FEATURE_POINTS = {"least force": "#777777", "steepest rise": BLUE, "greatest force": VERMILION}  # and their colours
FEATURE_STRIDE = 25  # steps between the frames among which feature points are found
FINGERS = ("thumb", "index", "middle", "ring", "little")
FINGER_SPACING = 4  # taxel widths, in Figure 2g
GAS_ON = 5.0  # s
GAS_OFF = 25.0  # s
PAPER_RESPONSE_TIME = 10  # s, both to settle and to recover
MAX_EMBEDDED_SAMPLES = 1100


class _Run(NamedTuple):
    times: Array  # (steps + 1,) s
    touch: Array  # (steps + 1, fingers, taxels) kPa
    smell: Array  # (steps + 1, sensors) R/R0
    phases: list[str]


def _run_episode(name: str, seed: int, **settings: Any) -> _Run:
    env = RigEnv(touch_smell, [name], STREAMS, "mujoco", **settings)
    phases = ["reach"]
    streams = record_episode(env, seed, lambda agent: phases.append(agent.phase))
    return _Run(np.arange(len(phases)) * env.dt, streams["touch"], streams["smell"], phases)


def report_sensors(report: Report, seed: int) -> None:
    """Simulate a few episodes, and add Figure 2 and the gas sensors' response times.

    Args:
        report: The report to add to.
        seed: Of the episodes.
    """
    report.add_section("Figure 2: the sensors", "All simulated.")
    runs = {name: _run_episode(name, seed) for name in ("arm", "stone", "orange", "towel", "worn_clothes")}
    gas_step = InterferingGas("ethanol", 50, start=GAS_ON, stop=GAS_OFF)
    exposure = _run_episode("mug", seed, duration=45.0, faults=[gas_step])
    ethanol = exposure.smell[:, 0]
    arm = runs["arm"]
    feature_steps = find_feature_points(arm.touch[None, ::FEATURE_STRIDE])[0] * FEATURE_STRIDE

    caption = "Figures 2c, 2d and 2e: a touch of an arm; three stiffnesses; 50 ppm of ethanol."
    with report.add_figure(caption, columns=3) as (touch, stiffness, gas):
        _plot_touch(touch, arm, feature_steps)
        for name in ("stone", "orange", "towel"):
            stiffness.plot(runs[name].times, runs[name].touch.max(axis=(1, 2)), lw=1, label=name)
        stiffness.set(xlabel="Seconds", ylabel="Greatest pressure, kPa")
        for ax in (touch, stiffness):
            ax.legend(frameon=False, fontsize=8, loc="center", bbox_to_anchor=(0.6, 0.3))
        gas.plot(exposure.times, ethanol)
        gas.axvspan(GAS_ON, GAS_OFF, color="k", alpha=0.06, lw=0)
        gas.set(xlabel="Seconds", ylabel="The ethanol sensor's R/R0")
    _report_response_times(report, exposure.times, ethanol)
    _plot_taxels(report, arm.touch[feature_steps])

    with report.add_figure("Figure 2h: -ln(R/R0) of the six gas sensors, at the end of a hold.", columns=3) as axes:
        for ax, name in zip(axes, ("arm", "worn_clothes", "orange"), strict=True):
            _plot_radar(ax, name.replace("_", " ").capitalize(), runs[name])


def _plot_touch(ax: Any, run: _Run, feature_steps: Array) -> None:
    """The mean pressure over time, with the feature points and the agent's phases."""
    pressure = run.touch.mean(axis=(1, 2))
    ax.plot(run.times, pressure, "k", lw=1)
    for step, (label, colour) in zip(feature_steps, FEATURE_POINTS.items(), strict=True):
        ax.plot(run.times[step], pressure[step], "o", color=colour, label=label)
    for i, phase in enumerate(dict.fromkeys(run.phases)):
        span = run.times[np.array(run.phases) == phase][[0, -1]]
        if i % 2:
            ax.axvspan(*span, color="k", alpha=0.06, lw=0)
        ax.text(span.mean(), 1.01, phase, ha="center", size=8, transform=ax.get_xaxis_transform())
    ax.set(xlabel="Seconds", ylabel="Mean pressure, kPa")


def _report_response_times(report: Report, times: Array, reading: Array) -> None:
    """The time to 95% of the step response, when the gas comes on and when it goes off."""
    in_air, in_gas = np.interp([GAS_ON - 0.1, GAS_OFF - 0.1], times, reading)
    response = (reading - in_air) / (in_gas - in_air)
    for change, start, reached in (("settle", GAS_ON, response > 0.95), ("recover", GAS_OFF, response < 0.05)):
        elapsed = Estimate.exact(float(times[(reached & (times > start)).argmax()] - start))
        report.add_result(f"Seconds for a gas sensor to {change}, to 95%", "simulated", elapsed, PAPER_RESPONSE_TIME)


def _plot_taxels(report: Report, frames: Array) -> None:
    """The (feature points, fingers, taxels) pressures, each taxel at its place on its finger."""
    finger_x = FINGER_SPACING * np.arange(len(FINGERS))
    within_finger = np.concatenate([np.arange(count) - (count - 1) / 2 for count in TAXEL_ROWS])
    x = finger_x[:, None] + within_finger
    y = np.tile(np.repeat(range(len(TAXEL_ROWS)), TAXEL_ROWS), (len(FINGERS), 1))
    caption = "Figure 2g: the 70 taxels on the arm, at the three feature points."
    with report.add_figure(caption, columns=3, height=1.9) as axes:
        for ax, frame, label in zip(axes, frames, FEATURE_POINTS, strict=True):
            taxels = ax.scatter(x, y, s=110, c=frame, marker="s", cmap="inferno", vmin=0, vmax=frames[-1].max())
            ax.set_xticks(finger_x, FINGERS)
            ax.set(title=label.capitalize(), yticks=[], ylim=(-0.8, 4.8))
        ax.figure.colorbar(taxels, ax=axes, label="kPa")


def _plot_radar(ax: Any, title: str, run: _Run) -> None:
    end_of_hold = run.phases.index("release") - 1
    responses = compute_gas_responses(run.smell[None])[0, end_of_hold].clip(0)
    angles = np.pi / 2 - np.linspace(0, 2 * np.pi, len(responses) + 1)  # clockwise from the top, and closed
    radii = np.append(responses, responses[0]) / responses.max()
    ax.plot(np.cos(angles), np.sin(angles), color=LIGHT_GREY, lw=1)
    ax.fill(radii * np.cos(angles), radii * np.sin(angles), alpha=0.7)
    for angle, element, response in zip(angles[:-1], STAR_NOSE_ELEMENTS, responses, strict=True):
        text = element.name.replace("_", "\n") + f"\n{response:.2f}"
        ax.text(1.38 * np.cos(angle), 1.3 * np.sin(angle), text, ha="center", va="center", size=8)
    ax.set(title=title, aspect=1, xlim=(-1.7, 1.7), ylim=(-1.6, 1.6))
    ax.axis("off")


class Embeddings(NamedTuple):
    """t-SNE embeddings of some samples.

    Attributes:
        labels: (samples,) class names.
        touch: (samples, 2), of the 70 taxels at the greatest force.
        smell: (samples, 2), of the six gas sensors' late responses.
    """

    labels: Array
    touch: Array
    smell: Array


def compute_embeddings(test: SampleSet, seed: int) -> Embeddings:
    """Embed each sense by t-SNE.

    Args:
        test: The samples, of which at most `MAX_EMBEDDED_SAMPLES` are used.
        seed: Of t-SNE.

    Returns:
        The embeddings.
    """
    from sklearn.manifold import TSNE

    subset = test.subsample(MAX_EMBEDDED_SAMPLES)
    count = len(subset.labels)
    touch = subset.samples["touch"]
    at_greatest_force = touch[np.arange(count), find_feature_points(touch)[:, 2]]
    late_responses = compute_gas_responses(subset.samples["smell"])[:, -2]
    tsne = TSNE(perplexity=min(30, count / 4), random_state=seed)
    return Embeddings(
        labels=subset.labels,
        touch=tsne.fit_transform(np.log1p(at_greatest_force.reshape(count, -1))),
        smell=tsne.fit_transform(np.arcsinh(late_responses / 0.05)),
    )


def report_embeddings(report: Report, embeddings: Embeddings) -> None:
    """Add the t-SNE plots.

    Args:
        report: The report to add to.
        embeddings: From `compute_embeddings`.
    """
    plots = {"Touch, 70 taxels": embeddings.touch, "Smell, six sensors": embeddings.smell}
    caption = "t-SNE of test samples, as in the paper's Supplementary Figure 11."
    with report.add_figure(caption, columns=2, height=4.4) as axes:
        for ax, (title, points) in zip(axes, plots.items(), strict=True):
            for i, name in enumerate(CLASSES):
                colour = f"C{i}" if i < 10 else "k"  # Matplotlib's cycle has ten
                ax.scatter(*points[embeddings.labels == name].T, s=9, c=colour, label=name.replace("_", " "))
            ax.set(title=title, xticks=[], yticks=[])
        add_side_legend(axes[-1], markerscale=2)
