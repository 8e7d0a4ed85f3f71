import numpy as np

from validation import touch
from validation.bench import ball
from validation.charts.common import ENGINES, picture, worst


def force_sum(ax):
    errors = []
    for engine, marker in ENGINES.items():
        forces, prints = touch.press(ball(0.02, "foam"), engine, 3.0, seconds=0.4)
        sums = 1000 * prints.sum((1, 2)) * touch.CELL_AREA
        ax.plot(forces, sums, marker, mfc="none", label=engine)
        errors.append(worst(sums[forces > 0], forces[forces > 0]))
    ax.axline((0, 0), slope=1, color="k", lw=0.6)
    ax.set(title="Pressure sums to the force", xlabel="engine's force, N", ylabel="sum over 180 x 180 cells, N")
    return errors


def print_radius(ax):
    errors = []
    for i, material in enumerate(("sponge", "foam", "fruit", "rubber", "stone")):
        for engine, marker in ENGINES.items():
            force, ours, exact, *_ = touch.sphere_prints(engine, material, np.geomspace(0.3, 3.1, 4)).T
            ax.plot(force, 1000 * ours, marker, color=f"C{i}", mfc="none")
            errors.append(ours / exact)
        ax.plot(force, 1000 * exact, color=f"C{i}", lw=1, label=material)
    ax.set(title="A sphere's print (lines: exact elasticity)", xlabel="force, N", ylabel="radius, mm", xlim=(0, 4.2))
    return worst(errors, 1)


def stiffness(ax):
    given, errors = np.array([200, 600, 2000, 10_000]), []
    for engine, marker in ENGINES.items():
        found = [np.polyfit(*touch.finger_curve(engine, touch.slab_of(each)), 1)[0] for each in given]
        ax.loglog(given, found, marker, mfc="none", label=engine)
        deep = np.polyfit(*touch.finger_curve(engine, touch.slab_of(200, seamed=True)), 1)[0]
        errors.append((worst(found, given), f"12 mm into a seam: {deep:.0f} of 200 N/m"))
    ax.plot(given, given, "k", lw=0.6)
    ax.set(title="Stiffness from a finger's force and travel", xlabel="given, N/m", ylabel="recovered, N/m")
    return errors


def relaxation(ax):
    left = {}
    for i, material in enumerate(("foam", "stone")):
        for engine, marker in ENGINES.items():
            forces, prints = touch.held(engine, material)
            times, peaks = np.arange(16, 201) / 50, prints.max((1, 2))
            ax.plot(times[::12], (peaks / peaks[15])[15::12], marker, color=f"C{i}", mfc="none")
            left[material, engine] = f"{forces[-1] / forces[15]:.2f}"
        ax.plot(times, forces[15:] / forces[15], color=f"C{i}", lw=1, label=material)
    ax.set(title="A hold (lines: force; marks: peak pressure)", xlabel="s", ylabel="share of the first value")
    return left


def shear(ax):
    for engine, style in zip(ENGINES, ("-", "--"), strict=True):
        found, times = touch.drag(engine), np.arange(1, 63) / 50
        ax.plot(times[15:], -found["shear"][15:, 0] / found["normal"][15:], style, label=f"shear / pressure, {engine}")
        ax.plot(times[15:], 10 * found["slip"][15:], style, label=f"slip, dm/s, {engine}")
    ax.axhline(0.6, color="k", lw=0.6)
    ax.set(title="A drag at 0.5 dm/s, with friction 0.6", xlabel="s")
    return found["shear"][-1, 0] / found["normal"][-1], found["slip"][-1]


def ripple(ax):
    shapes, figures = touch.grasped_shapes(), {}
    for i, (name, thing) in enumerate(shapes.items()):
        for j, (engine, marker) in enumerate(ENGINES.items()):
            held = touch.steady_grasps(engine, thing, range(100, 120))
            ripples, place = [100 * touch.ripple(each) for each in held], np.full(len(held), i + 0.2 * j - 0.1)
            ax.plot(place, ripples, marker, color=f"C{j}", mfc="none", label=None if i else engine)
            figures[name, engine] = len(held), round(max(ripples), 2)
    ax.set(title="Ripple in 20 grasps of each", ylabel="worst finger, %", xticks=range(4), xticklabels=list(shapes))
    return "held, and worst ripple", figures


def _prints(ax, title, *names):
    prints = touch.features("pybullet")
    picture(ax, np.hstack([prints[name] for name in names]), title, cmap="inferno")


def edge(ax):
    _prints(ax, "An edge, on 30 mm of skin", "edge")


def ridges(ax):
    _prints(ax, "Ridges 3 mm apart", "ridges")


def curvature(ax):
    _prints(ax, "Spheres of radius 8 and 40 mm, at 2 N", "8 mm sphere", "40 mm sphere")


PANELS = force_sum, print_radius, stiffness, relaxation, shear, ripple, edge, ridges, curvature
