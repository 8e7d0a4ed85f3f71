"""The two renderers beside each other, and beside OpenCV's camera model."""

from dataclasses import replace

import cv2
import numpy as np

from polysense import Camera, Object, Placement, pose
from polysense.core.transforms import look_at
from validation.bench import STAND, ball, ideal, world_of
from validation.episodes import hand, play

# OpenCV's distortion coefficients: the calibration of a NAO's lower camera, and a strong barrel.
LENSES = {"mild": (-0.06488, 0.06125, 0.00383, -0.00551), "barrel": (-0.28, 0.07, 0.001, -0.002, 0.0)}
VIEWS = ("camera", "depth", "mask")


def render_grasp(renderer: str, thing: str | Object = "mug", engine: str = "mujoco") -> dict[str, np.ndarray]:
    """Render the hand round an object, without noise.

    Args:
        renderer: `raster` or `pyrender`.
        thing: The object, or its name.
        engine: The physics engine's name.

    Returns:
        The (360, 480, 3) `camera`, and the (360, 480) `depth` in m and `mask`.
    """
    sensors = {name: {"width": 480, "height": 360, "rate": 0.4} for name in VIEWS}
    streams = [*VIEWS, "touch", "joints"]
    env = hand(objects=[thing], streams=streams, renderer=renderer, engine=engine, noise=False, sensors=sensors)
    observations = play(env, seed=1, steps=125).observations
    return {name: observations[name][-1] for name in VIEWS}


def compare_renderings(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Compare two renderings of one scene.

    Args:
        first: From `render_grasp`.
        second: The same from another renderer.

    Returns:
        Each body's intersection over union, and the difference of depth in m at each pixel that shows the same body.
    """
    overlaps = []
    for body in np.unique(first["mask"]):
        in_first = first["mask"] == body
        in_second = second["mask"] == body
        overlaps.append((in_first & in_second).sum() / (in_first | in_second).sum())
    same_body = (first["mask"] == second["mask"]) & (first["mask"] > 0)
    return np.array(overlaps), np.abs(first["depth"] - second["depth"])[same_body]


def measure_projection_errors(renderer: str, distortion: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Render a grid of small beads at random depths.

    Args:
        renderer: `raster` or `pyrender`.
        distortion: OpenCV's coefficients, or none for a pinhole.

    Returns:
        (beads, 2) pixels at which OpenCV puts them, and the offsets from there of their images' centroids.
    """
    lens = {"width": 640, "height": 480, "fov": 48, "distortion": distortion}
    camera = Camera((0.3, -0.5, 0.4), (0, 0, 0), renderer=renderer, **lens)
    camera_pose = look_at(camera.position, camera.target)
    points = np.array([(x, y, 1) for x in np.linspace(-0.55, 0.55, 7) for y in np.linspace(-0.4, 0.4, 5)])
    points *= np.random.default_rng(0).uniform(0.5, 0.8, (len(points), 1))  # in the camera's frame
    positions = [camera_pose[:3, :3] @ point + camera_pose[:3, 3] for point in points]
    beads = [Placement(ball(0.008), pose(position), fixed=True) for position in positions]

    mask = ideal(replace(camera, output="mask"), world_of(STAND, *beads))()
    labels = range(2, len(beads) + 2)  # 0 is the background, and 1 the stand
    centroids = np.array([np.argwhere(mask == label).mean(axis=0)[::-1] for label in labels])
    coefficients = np.array(distortion or (0.0,) * 4)
    projected, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.lens.matrix, coefficients)
    return projected[:, 0], centroids - projected[:, 0]
