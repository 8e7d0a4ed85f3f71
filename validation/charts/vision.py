"""The sheet of vision and motion."""

from functools import cache, partial

import numpy as np
from matplotlib.axes import Axes

from validation import motion, theory, vision
from validation.charts.common import Check, Sheet, check_error, compute_worst_error, show_image
from validation.episodes import hand, play
from validation.figures import Place

RENDERERS = ("raster", "pyrender")
MIN_OVERLAP = 0.98  # intersection over union
MAX_DEPTH_ERROR = 1  # mm
MAX_PROJECTION_ERROR = 0.5  # pixels
FAULTS = ("darkness:level=0.1", "blur:stream=camera,size=12", "occlusion:stream=camera", "coat:substance=mud")

_render_grasp = cache(vision.render_grasp)


def _draw_grasp(renderer: str, ax: Axes) -> None:
    show_image(ax, _render_grasp(renderer)["camera"], renderer)


def _draw_agreement(ax: Axes) -> list[Check]:
    overlaps, depth_errors = vision.compare_renderings(*map(_render_grasp, RENDERERS))
    ax.hist(1e6 * depth_errors, 40, log=True)
    ax.set(title="The two renderers' depths", xlabel="difference, µm", ylabel="pixels")
    overlap = float(overlaps.min())
    error = 1000 * float(depth_errors.max())
    masks = "IoU of the two renderers' masks, for the worst body"
    depths = "Greatest difference of the two renderers' depths"
    return [
        Check(masks, f"{overlap:.3f}", f"{MIN_OVERLAP} or more", overlap >= MIN_OVERLAP),
        Check(depths, f"{error:.2f} mm", f"{MAX_DEPTH_ERROR} mm", error <= MAX_DEPTH_ERROR),
    ]


def _draw_projection(ax: Axes) -> list[Check]:
    worst = 0.0
    for label, distortion in {"pinhole": (), **vision.LENSES}.items():
        errors = np.concatenate([vision.measure_projection_errors(renderer, distortion)[1] for renderer in RENDERERS])
        ax.plot(*errors.T, ".", label=label)
        worst = max(worst, float(np.linalg.norm(errors, axis=1).max()))
    angles = np.linspace(0, 2 * np.pi)
    ax.plot(MAX_PROJECTION_ERROR * np.cos(angles), MAX_PROJECTION_ERROR * np.sin(angles), "k", lw=0.6)
    ax.set(title="Projection less OpenCV's (ring: half a pixel)", xlabel="pixels", aspect="equal", xlim=(-0.6, 1.0))
    name = "Projection against `cv2.projectPoints`, with distortion"
    return [Check(name, f"{worst:.2f} pixel", f"{MAX_PROJECTION_ERROR} pixel", worst <= MAX_PROJECTION_ERROR)]


def _draw_faults(ax: Axes) -> None:
    images = []
    for fault in FAULTS:
        env = hand(objects=["orange"], sensors={}, faults=[fault])
        images.append(play(env, steps=150).observations["camera"][-1])
    show_image(ax, np.vstack([np.hstack(images[:2]), np.hstack(images[2:])]), "Darkness, blur, occlusion and mud")


def _draw_gyroscope(ax: Axes) -> list[Check]:
    simulated = theory.allan_deviation(motion.simulate_still_gyroscope(1000), motion.SPANS)
    ax.loglog(motion.TAUS, simulated, "k", lw=1, label="simulated")
    checks = []
    for recording, label in ((motion.FITTED_ON, "fitted"), (motion.HELD_OUT, "not fitted")):
        real = motion.read_allan_deviation(recording)
        ax.plot(motion.TAUS, real, "o", mfc="none", label=f"real, {label}")
        name = f"The gyroscope's Allan deviation from 3.5 ms to 4 s, against a *real* recording that was {label}"
        checks.append(check_error(name, compute_worst_error(simulated, real), 0.2))
    ax.set(title="A gyroscope at rest", xlabel="averaging time, s", ylabel="Allan deviation, rad/s")
    return checks


PANELS = (
    *(partial(_draw_grasp, renderer) for renderer in RENDERERS),
    _draw_agreement,
    _draw_projection,
    _draw_faults,
    _draw_gyroscope,
)
SHEET = Sheet("vision", 3, PANELS, Place("docs/validation.md", "vision"))
