"""Figure 2, and the t-SNE plots: what the hand's sensors give."""

from importlib import import_module
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.envs.env import RigEnv
from polysense.envs.star_nose.touch_smell import TAXEL_ROWS, touch_smell
from polysense.experiments.star_nose.episodes import CLASSES, Touches, recorded
from polysense.recognition.star_nose.samples import compute_gas_responses, find_feature_points
from polysense.sim.hazards import InterferingGas
from polysense.sim.sensors.olfaction.star_nose.elements import STAR_NOSE_ELEMENTS
from polysense.viewer.reports.estimates import Estimate
from polysense.viewer.reports.report import Report

POINTS = {"least force": "#777777", "steepest rise": "#0072b2", "greatest force": "#d55e00"}
FLOW = (5.0, 25.0)  # s between which gas flows


def _episode(name: str, seed: int, **settings: Any) -> tuple[Array, dict[str, Array], list[str]]:
    env, phases = RigEnv(touch_smell, [name], ["touch", "smell", "joints"], "mujoco", **settings), ["reach"]
    streams = recorded(env, seed, lambda agent: phases.append(agent.phase))
    return np.arange(len(phases)) * env.dt, streams, phases


def tell_sensors(report: Report, seed: int) -> None:
    report.add_section("Figure 2: the sensors", "All simulated.")
    runs = {name: _episode(name, seed) for name in ("arm", "stone", "orange", "towel", "worn_clothes")}
    times, arm, phases = runs["arm"]
    points = find_feature_points(arm["touch"][None, ::25])[0] * 25
    with report.add_figure(
        "Figures 2c, 2d and 2e: a touch of an arm; three stiffnesses; 50 ppm of ethanol.", 1, 3
    ) as axes:
        force = arm["touch"].mean((1, 2))
        axes[0].plot(times, force, "k", lw=1)
        for point, (label, colour) in zip(points, POINTS.items(), strict=True):
            axes[0].plot(times[point], force[point], "o", color=colour, label=label)
        for i, phase in enumerate(dict.fromkeys(phases)):
            span = times[np.equal(phases, phase)][[0, -1]]
            axes[0].axvspan(*span, color="k", alpha=0.06 * (i % 2), lw=0)
            axes[0].text(span.mean(), 1.01, phase, ha="center", size=8, transform=axes[0].get_xaxis_transform())
        axes[0].set(xlabel="Seconds", ylabel="Mean pressure, kPa")
        for name in ("stone", "orange", "towel"):
            axes[1].plot(runs[name][0], runs[name][1]["touch"].max((1, 2)), lw=1, label=name)
        axes[1].set(xlabel="Seconds", ylabel="Greatest pressure, kPa")
        flow = InterferingGas("ethanol", 50, start=FLOW[0], stop=FLOW[1])
        clock, gassed, _ = _episode("mug", seed, duration=45.0, faults=[flow])
        reading = gassed["smell"][:, 0]
        axes[2].plot(clock, reading)
        axes[2].axvspan(*FLOW, color="k", alpha=0.06, lw=0)
        axes[2].set(xlabel="Seconds", ylabel="The ethanol sensor's R/R0")
        for ax in axes[:2]:
            ax.legend(frameon=False, fontsize=8, loc="center", bbox_to_anchor=(0.6, 0.3))
    clean, full = np.interp(np.subtract(FLOW, 0.1), clock, reading)
    share = (reading - clean) / (full - clean)
    for what, start, there in (("settle", FLOW[0], share > 0.95), ("recover", FLOW[1], share < 0.05)):
        taken = clock[(there & (clock > start)).argmax()] - start
        report.add_result(f"Seconds for a gas sensor to {what}, to 95%", "simulated", Estimate.exact(float(taken)), 10)
    across = np.concatenate([np.arange(count) - (count - 1) / 2 for count in TAXEL_ROWS]) + 4 * np.arange(5)[:, None]
    along = np.tile(np.repeat(range(len(TAXEL_ROWS)), TAXEL_ROWS), (5, 1))
    with report.add_figure("Figure 2g: the 70 cells on the arm, at the three feature points.", 1, 3, 1.9) as axes:
        for ax, point, label in zip(axes, points, POINTS, strict=True):
            top = arm["touch"][points[-1]].max()
            cells = ax.scatter(across, along, 110, arm["touch"][point], marker="s", cmap="inferno", vmin=0, vmax=top)
            ax.set_xticks(4 * np.arange(5), ["thumb", "index", "middle", "ring", "little"])
            ax.set(title=label.capitalize(), yticks=[], ylim=(-0.8, 4.8))
        ax.figure.colorbar(cells, ax=axes, label="kPa")
    turns = np.pi / 2 - np.arange(7) * np.pi / 3
    with report.add_figure("Figure 2h: -ln(R/R0) of the six gas sensors, at the end of a hold.", 1, 3) as axes:
        for ax, name in zip(axes, ("arm", "worn_clothes", "orange"), strict=True):
            _, streams, phases = runs[name]
            response = compute_gas_responses(streams["smell"][None])[0, phases.index("release") - 1].clip(0)
            shape = np.append(response, response[0]) / response.max()
            ax.plot(np.cos(turns), np.sin(turns), color="#b5bac4", lw=1)
            ax.fill(shape * np.cos(turns), shape * np.sin(turns), alpha=0.7)
            for turn, element, value in zip(turns, STAR_NOSE_ELEMENTS, response, strict=False):
                text = element.name.replace("_", "\n") + f"\n{value:.2f}"
                ax.text(1.38 * np.cos(turn), 1.3 * np.sin(turn), text, ha="center", va="center", size=8)
            ax.set(title=name.replace("_", " ").capitalize(), aspect=1, xlim=(-1.7, 1.7), ylim=(-1.6, 1.6))
            ax.axis("off")


def embedded(test: Touches, seed: int) -> tuple[Array, Array, Array]:
    """Labels, and t-SNE of the 70 cells at the greatest force and of the six sensors' late responses."""
    some = test.only(slice(None, None, len(test.labels) // 1100 + 1))
    touch = some.samples["touch"][np.arange(len(some.labels)), find_feature_points(some.samples["touch"])[:, 2]]
    inputs = (
        np.log1p(touch.reshape(len(touch), -1)),
        np.arcsinh(compute_gas_responses(some.samples["smell"])[:, -2] / 0.05),
    )
    method = import_module("sklearn.manifold").TSNE(perplexity=min(30, len(touch) / 4), random_state=seed)
    return some.labels, method.fit_transform(inputs[0]), method.fit_transform(inputs[1])


def tell_embeddings(report: Report, labels: Array, *maps: Array) -> None:
    with report.add_figure("t-SNE of test samples, as in the paper's Supplementary Figure 11.", 1, 2, 4.4) as axes:
        for ax, places, title in zip(axes, maps, ("Touch, 70 cells", "Smell, six sensors"), strict=True):
            for i, name in enumerate(CLASSES):
                ax.scatter(*places[labels == name].T, 9, f"C{i}" if i < 10 else "k", label=name.replace("_", " "))
            ax.set(title=title, xticks=[], yticks=[])
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2)
