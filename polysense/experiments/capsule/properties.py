"""What the hand measured of unseen objects, and what its grip did to them."""

from typing import Any

import numpy as np
from scipy import stats

from polysense.core.arrays import Array
from polysense.experiments.capsule.grasps import GRIPS, Lifted
from polysense.viewer.reports.estimates import Estimate, estimate_mean, estimate_proportion
from polysense.viewer.reports.report import Report

UNITS = {"volume": ("cm³", 1e6), "stiffness": ("N/m", 1), "weight": ("g", 1e3), "density": ("kg/m³", 1)}
ENGINES = {"mujoco": "MuJoCo", "pybullet": "PyBullet"}


def median_of(values: Array) -> Estimate:
    """With the interval between two order statistics."""
    ordered, rank = np.sort(values), int(stats.binom.ppf(0.025, len(values), 0.5))
    return Estimate(float(np.median(values)), float(ordered[max(rank - 1, 0)]), float(ordered[-max(rank, 1)]))


def relative_errors(runs: list[Lifted], name: str) -> Array:
    """In percent. What was not measured counts as wholly wrong."""
    return np.nan_to_num([100 * abs(run.found[name] / run.truth[name] - 1) for run in runs], nan=100.0)


def tell_properties(report: Report, runs: dict[str, list[Lifted]], model: Any) -> None:
    report.add_section(
        "Properties of unseen objects",
        "From the streams alone. Six cameras carve the volume. Stiffness is Eq. 9, with the skin's force and the "
        "joints' travel. The wrist gives the weight. Shape and rigidity are the vote of the fingers' prints, under the "
        f"{type(model).__name__}. The paper gives no figures for any of these.",
    )
    for engine, some in runs.items():
        where, misplaced = ENGINES[engine], 1000 * np.array([run.misplaced for run in some])
        report.add_result(f"Place, median error on {where}, mm", "simulated", median_of(misplaced))
        for name in UNITS:
            report.add_result(
                f"{name.capitalize()}, median error on {where}, %", "simulated", median_of(relative_errors(some, name))
            )
        report.add_result(
            f"Carved within 3 mm and 15% on {where}, %",
            "simulated",
            estimate_proportion((misplaced < 3) & (relative_errors(some, "volume") < 15)),
        )
        votes = [np.log(model.predict_proba(run.windows)).sum(0).argmax() if len(run.windows) else None for run in some]
        said = ["_" if vote is None else model.classes_[vote] for vote in votes]
        for part, what in enumerate(("Rigidity", "Shape")):
            right = [a.split("_")[part] == run.label.split("_")[part] for a, run in zip(said, some, strict=True)]
            report.add_result(f"{what} named rightly on {where}, %", "simulated", estimate_proportion(right))
    with report.add_figure("Measured against true, for each grasp.", 1, 4, 2.8) as axes:
        for ax, (name, (unit, scale)) in zip(axes, UNITS.items(), strict=True):
            for engine, some in runs.items():
                true, found = scale * np.array([(run.truth[name], run.found[name]) for run in some]).T
                ax.plot(true, found, ".", ms=4, label=ENGINES[engine])
            ax.axline((true[0],) * 2, (2 * true[0],) * 2, color="k", lw=0.7)
            ax.set(title=f"{name.capitalize()}, {unit}", xlabel="True", ylabel="Measured")
            if name != "volume":
                ax.set(xscale="log", yscale="log")
                ax.tick_params(which="minor", labelbottom=False, labelleft=False)
        axes[0].legend(frameon=False)


def tell_grips(report: Report, runs: dict[float | None, list[Lifted]]) -> None:
    masses = 1000 * np.array([run.truth["weight"] for run in runs[None]])
    report.add_section(
        "Closing the loop",
        f"The same {len(masses)} objects, of {masses.min():.0f} to {masses.max():.0f} g, lifted on MuJoCo with a grip "
        "set by feel and with fixed ones. The light ones are fragile. The force is the sum over the fingers, while "
        "aloft.",
    )
    rows, points = [], {}
    for grip, some in runs.items():
        name, info = "By feel" if grip is None else f"{grip:g} N a finger", [run.info for run in some]
        safe, crushed = (np.array([each[key] for each in info]) for key in ("is_success", "crushed"))
        forces = np.array([each["grip"] for each in info])
        lost, force = estimate_proportion(~safe), estimate_mean([forces[safe] if safe.any() else forces])
        report.add_result(f"Grip, {name.replace('By', 'by')}: lost, %", "simulated", lost, shown=False)
        report.add_result(f"Grip, {name.replace('By', 'by')}: force, N", "simulated", force, shown=False)
        rows.append([name, int((~safe & ~crushed).sum()), int(crushed.sum()), lost, force])
        points[grip] = force.value, lost.value
    report.add_table("Simulated.", ["Grip", "Dropped", "Crushed", "Lost, %", "Force, N"], rows)
    with report.add_figure("No fixed grip suits both the fragile and the heavy.", 1, 2) as axes:
        axes[0].plot(*zip(*(points[grip] for grip in GRIPS), strict=True), "o-", color="#8a8f99", label="Fixed grips")
        axes[0].plot(*points[None], "*", ms=13, color="#d55e00", label="By feel")
        axes[0].set(xlabel="Mean force, N", ylabel="Objects lost, %")
        axes[0].legend(frameon=False)
        axes[1].plot(masses, [run.info["grip"] for run in runs[None]], ".", color="#d55e00")
        axes[1].set(xlabel="Mass, g", ylabel="Force set by feel, N", ylim=(0, None))
