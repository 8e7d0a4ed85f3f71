"""The two renderers beside each other, and beside OpenCV's camera model."""

from dataclasses import replace

import cv2
import numpy as np

from polysense import Camera, Placement, pose
from polysense.core.transforms import look_at
from validation.bench import STAND, ball, ideal, world_of
from validation.episodes import hand, play

# The calibration of a NAO's lower camera, and a strong barrel.
LENSES = {"mild": (-0.06488, 0.06125, 0.00383, -0.00551), "barrel": (-0.28, 0.07, 0.001, -0.002, 0.0)}


def grasp_views(renderer: str, thing: object = "mug", engine: str = "mujoco") -> dict[str, np.ndarray]:
    """Colour, depth and mask of the hand round an object."""
    size = {"width": 480, "height": 360, "rate": 0.4}
    views = ("camera", "depth", "mask")
    settings = {"renderer": renderer, "engine": engine, "noise": False, "sensors": dict.fromkeys(views, size)}
    streams = play(hand(objects=[thing], streams=[*views, "touch", "joints"], **settings), 1, 125)[0]
    return {name: streams[name][-1] for name in views}


def agreement(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each body's intersection over union, and the depth difference at each pixel that shows the same body."""
    a, b = first["mask"], second["mask"]
    overlaps = [((a == body) & (b == body)).sum() / ((a == body) | (b == body)).sum() for body in np.unique(a)]
    return np.array(overlaps), np.abs(first["depth"] - second["depth"])[(a == b) & (a > 0)]


def projection_errors(renderer: str, distortion: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where OpenCV puts a grid of small beads, and how far from that their images' centres are, in pixels."""
    camera = Camera(
        (0.3, -0.5, 0.4), (0, 0, 0), width=640, height=480, fov=48, distortion=distortion, renderer=renderer
    )
    eye = look_at(camera.position, camera.target)
    local = np.array([(x, y, 1) for x in np.linspace(-0.55, 0.55, 7) for y in np.linspace(-0.4, 0.4, 5)])
    local *= np.random.default_rng(0).uniform(0.5, 0.8, (len(local), 1))
    beads = [Placement(ball(0.008), pose(eye[:3, :3] @ point + eye[:3, 3]), fixed=True) for point in local]
    mask = ideal(replace(camera, output="mask"), world_of(STAND, *beads))()
    seen = np.array([np.argwhere(mask == body).mean(0)[::-1] for body in range(2, len(beads) + 2)])
    expected = cv2.projectPoints(
        local, np.zeros(3), np.zeros(3), camera.lens.matrix, np.array(distortion or (0.0,) * 4)
    )[0][:, 0]
    return expected, seen - expected
