from functools import cache

import numpy as np

from validation import motion, theory, vision
from validation.charts.common import picture, worst
from validation.episodes import hand, play

_views = cache(vision.grasp_views)


def raster(ax):
    picture(ax, _views("raster")["camera"], "raster")


def pyrender(ax):
    picture(ax, _views("pyrender")["camera"], "pyrender")


def agreement(ax):
    overlaps, depths = vision.agreement(_views("raster"), _views("pyrender"))
    ax.hist(1e6 * depths, 40, log=True)
    ax.set(title="The two renderers' depths", xlabel="difference, µm", ylabel="pixels")
    return f"least IoU {overlaps.min():.4f}, depth within {1000 * depths.max():.3f} mm"


def projection(ax):
    largest = 0
    for name, distortion in {"pinhole": (), **vision.LENSES}.items():
        errors = np.concatenate([vision.projection_errors(each, distortion)[1] for each in ("raster", "pyrender")])
        ax.plot(*errors.T, ".", label=name)
        largest = max(largest, np.linalg.norm(errors, axis=1).max())
    turn = np.linspace(0, 2 * np.pi)
    ax.plot(0.5 * np.cos(turn), 0.5 * np.sin(turn), "k", lw=0.6)
    ax.set(title="Projection less OpenCV's (ring: half a pixel)", xlabel="pixels", aspect="equal", xlim=(-0.6, 1.0))
    return round(largest, 2)


def faults(ax):
    given = ("darkness:level=0.1", "blur:stream=camera,size=12", "occlusion:stream=camera", "coat:substance=mud")
    views = [play(hand(objects=["orange"], sensors={}, faults=[each]), steps=150)[0]["camera"][-1] for each in given]
    picture(ax, np.vstack([np.hstack(views[:2]), np.hstack(views[2:])]), "Darkness, blur, occlusion and mud")


def gyroscope(ax):
    ours, errors = theory.allan_deviation(motion.simulated_still(1000), motion.SPANS), []
    ax.loglog(motion.TAUS, ours, "k", lw=1, label="simulated")
    for recording, label in ((motion.FITTED_ON, "real, fitted"), (motion.HELD_OUT, "real, not fitted")):
        ax.plot(motion.TAUS, real := motion.recorded_deviation(recording), "o", mfc="none", label=label)
        errors.append(worst(ours, real))
    ax.set(title="A gyroscope at rest", xlabel="averaging time, s", ylabel="Allan deviation, rad/s")
    return errors


PANELS = raster, pyrender, agreement, projection, faults, gyroscope
