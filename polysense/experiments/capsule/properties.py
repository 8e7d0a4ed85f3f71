"""What the hand measured of unseen objects, and what its grip did to them."""

from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.experiments.capsule.grasps import Lift
from polysense.experiments.engines import ENGINE_TITLES
from polysense.viewer.reports.estimates import Estimate, estimate_mean, estimate_median, estimate_proportion
from polysense.viewer.reports.report import GREY, VERMILION, Report

# Each property's unit in the figure, and how many of that unit make the SI one.
DISPLAY_UNITS = {"volume": ("cm³", 1e6), "stiffness": ("N/m", 1), "weight": ("g", 1e3), "density": ("kg/m³", 1)}
POSITION_TOLERANCE = 3  # mm
VOLUME_TOLERANCE = 15  # %


def relative_errors(lifts: list[Lift], name: str) -> Array:
    """Compare one measured property with the truth.

    Args:
        lifts: The episodes.
        name: One of `DISPLAY_UNITS`.

    Returns:
        (lifts,) absolute errors in %. What was not measured counts as wholly wrong.
    """
    return np.nan_to_num([100 * abs(lift.measured[name] / lift.true[name] - 1) for lift in lifts], nan=100.0)


def report_properties(report: Report, lifts: dict[str, list[Lift]], model: Any) -> None:
    """Add the errors in position, volume, stiffness, weight and density, and the accuracy in shape and rigidity.

    Args:
        report: The report to add to.
        lifts: Episodes with the grip set by feel, by engine.
        model: The network that classifies their tactile images.
    """
    report.add_section(
        "Properties of unseen objects",
        "From the streams alone. Six cameras give the volume, by space carving. Stiffness is Eq. 9, with the skin's "
        "force and the joints' travel. The wrist gives the weight. Shape and rigidity are the vote of the fingers' "
        f"tactile images, under the {type(model).__name__}. The paper gives no figures for any of these.",
    )
    for engine, engine_lifts in lifts.items():
        _report_errors(report, ENGINE_TITLES[engine], engine_lifts, model)

    with report.add_figure("Measured against true, for each grasp.", columns=4, height=2.8) as axes:
        for ax, (name, (unit, factor)) in zip(axes, DISPLAY_UNITS.items(), strict=True):
            for engine, engine_lifts in lifts.items():
                true = factor * np.array([lift.true[name] for lift in engine_lifts])
                measured = factor * np.array([lift.measured[name] for lift in engine_lifts])
                ax.plot(true, measured, ".", ms=4, label=ENGINE_TITLES[engine])
            anchor = true[0]
            ax.axline((anchor, anchor), (2 * anchor, 2 * anchor), color="k", lw=0.7)
            ax.set(title=f"{name.capitalize()}, {unit}", xlabel="True", ylabel="Measured")
            if name != "volume":
                ax.set(xscale="log", yscale="log")
                ax.tick_params(which="minor", labelbottom=False, labelleft=False)
        axes[0].legend(frameon=False)


def _classify_lift(model: Any, lift: Lift) -> str:
    """The class with the greatest joint likelihood over the fingers. With no contact, both of its parts are blank."""
    if not len(lift.images):
        return "_"
    return model.classes_[np.log(model.predict_proba(lift.images)).sum(axis=0).argmax()]


def _report_errors(report: Report, engine: str, lifts: list[Lift], model: Any) -> None:
    position_errors = 1000 * np.array([lift.position_error for lift in lifts])
    report.add_result(f"Place, median error on {engine}, mm", "simulated", estimate_median(position_errors))
    for name in DISPLAY_UNITS:
        median = estimate_median(relative_errors(lifts, name))
        report.add_result(f"{name.capitalize()}, median error on {engine}, %", "simulated", median)
    accurate = (position_errors < POSITION_TOLERANCE) & (relative_errors(lifts, "volume") < VOLUME_TOLERANCE)
    metric = f"Carved within {POSITION_TOLERANCE} mm and {VOLUME_TOLERANCE}% on {engine}, %"
    report.add_result(metric, "simulated", estimate_proportion(accurate))

    # A class is named as in `soft_cube`.
    predicted = [_classify_lift(model, lift).split("_") for lift in lifts]
    actual = [lift.label.split("_") for lift in lifts]
    for part, attribute in enumerate(("Rigidity", "Shape")):
        correct = [guess[part] == label[part] for guess, label in zip(predicted, actual, strict=True)]
        report.add_result(f"{attribute} named rightly on {engine}, %", "simulated", estimate_proportion(correct))


def report_grips(report: Report, adaptive: list[Lift], fixed: dict[float, list[Lift]]) -> None:
    """Add the comparison between a grip that is set by feel and fixed ones.

    Args:
        report: The report to add to.
        adaptive: Episodes with the grip set by feel.
        fixed: The same objects with each fixed grip, by its N on each finger.
    """
    masses = 1000 * np.array([lift.true["weight"] for lift in adaptive])
    report.add_section(
        "Closing the loop",
        f"The same {len(masses)} objects, of {masses.min():.0f} to {masses.max():.0f} g, lifted on MuJoCo with a grip "
        "set by feel and with fixed ones. The light ones are fragile. The force is the sum over the fingers, while "
        "aloft.",
    )
    grips = {"by feel": adaptive} | {f"{grip:g} N a finger": lifts for grip, lifts in fixed.items()}
    rows = []
    points = []
    for name, lifts in grips.items():
        dropped, crushed, lost, force = _summarise_grip(lifts)
        report.add_result(f"Grip, {name}: objects dropped", "simulated", Estimate.exact(dropped), shown=False)
        report.add_result(f"Grip, {name}: objects crushed", "simulated", Estimate.exact(crushed), shown=False)
        report.add_result(f"Grip, {name}: lost, %", "simulated", lost, shown=False)
        report.add_result(f"Grip, {name}: force, N", "simulated", force, shown=False)
        rows.append([name[0].upper() + name[1:], dropped, crushed, lost, force])
        points.append((force.value, lost.value))
    report.add_table("Simulated.", ["Grip", "Dropped", "Crushed", "Lost, %", "Force, N"], rows)

    with report.add_figure("No fixed grip suits both the fragile and the heavy.", columns=2) as (losses, forces):
        losses.plot(*np.transpose(points[1:]), "o-", color=GREY, label="Fixed grips")
        losses.plot(*points[0], "*", ms=13, color=VERMILION, label="By feel")
        losses.set(xlabel="Mean force, N", ylabel="Objects lost, %")
        losses.legend(frameon=False)
        forces.plot(masses, [lift.info["grip"] for lift in adaptive], ".", color=VERMILION)
        forces.set(xlabel="Mass, g", ylabel="Force set by feel, N", ylim=(0, None))


def _summarise_grip(lifts: list[Lift]) -> tuple[int, int, Estimate, Estimate]:
    """How many were dropped and crushed, the % lost either way, and the mean force in N on those that were not."""
    succeeded = np.array([lift.info["is_success"] for lift in lifts])
    crushed = np.array([lift.info["crushed"] for lift in lifts])
    forces = np.array([lift.info["grip"] for lift in lifts])
    dropped = ~succeeded & ~crushed
    mean_force = estimate_mean([forces[succeeded] if succeeded.any() else forces])
    return int(dropped.sum()), int(crushed.sum()), estimate_proportion(~succeeded), mean_force
