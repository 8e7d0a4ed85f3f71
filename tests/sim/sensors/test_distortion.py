"""Lens distortion, against OpenCV."""

import cv2
import numpy as np
import pytest

from polysense.sim.sensors.vision.distortion import trace_pixels, undistort_image
from polysense.sim.sensors.vision.renderer import Pinhole

LENS = Pinhole(80, 60, 70.0, 39.5, 29.5)


@pytest.mark.parametrize("distortion", [(-0.2, 0.05, 0.004, -0.003), (0.3, -0.1, 0.0, 0.01, 0.05)])
def test_rays_and_undistorted_images_match_opencv(distortion):
    rays = np.insert(trace_pixels(LENS, distortion).reshape(-1, 2), 2, 1, axis=1)
    pixels, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), LENS.matrix, np.array(distortion))
    assert np.abs(pixels.reshape(60, 80, 2) - np.dstack(np.meshgrid(range(80), range(60)))).max() < 1e-3

    image = cv2.blur(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8), (3, 3))
    theirs = cv2.undistort(image, LENS.matrix, np.array(distortion))
    errors = np.abs(undistort_image(image, LENS, distortion).astype(int) - theirs)
    assert errors.max() <= 5 and errors.mean() < 0.3  # OpenCV rounds positions to 1/32 of a pixel


@pytest.mark.parametrize("k1", [-0.35, -0.5, -2])
def test_rays_stay_bounded_where_the_model_reaches_no_further(k1):
    assert np.abs(trace_pixels(LENS, (k1, 0, 0, 0))).max() < 1.5
