"""The recognisers' image processing, against the same steps in OpenCV."""

import cv2
import numpy as np
import pytest

from polysense.core.streams import StreamSpec
from polysense.recognition.capsule.classifier import augment_images
from polysense.recognition.nao.descriptors import FOREGROUND_THRESHOLD, compute_hu_moments, segment_foreground
from polysense.recognition.tactile_images import SMOOTHING_LENGTH, Prints


@pytest.mark.parametrize("seed", range(8))
def test_segmentation_and_hu_moments(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(90, 120)), (0, 0), 1.5 + seed / 2)
    image = np.zeros((90, 120, 3), np.uint8)
    image[noise > noise.std(), seed % 3] = 40
    changed = (cv2.blur(image, (3, 3)).max(2) > FOREGROUND_THRESHOLD).astype(np.uint8)
    for operation in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
        changed = cv2.morphologyEx(changed, operation, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    theirs = cv2.drawContours(np.zeros_like(changed), [max(contours, key=cv2.contourArea)], -1, 1, cv2.FILLED)
    mask = segment_foreground(np.zeros_like(image), image)
    assert np.array_equal(mask, theirs)
    assert compute_hu_moments(mask) == pytest.approx(cv2.HuMoments(cv2.moments(mask, True)).ravel(), rel=1e-6)


def test_tactile_images_are_sharpened():
    pitch = (1.1e-4, 2.6e-4)
    reader = Prints(StreamSpec("skin", (1, 60, 40), "uint8", "grey", 10, 0, 255, "pressure", pitch=pitch))
    grey = np.random.default_rng(0).integers(0, 256, (60, 40), np.uint8)
    down, across = SMOOTHING_LENGTH / np.array(pitch)
    smooth = cv2.GaussianBlur(reader.pressure(grey), (0, 0), sigmaX=across, sigmaY=down)
    laplacian = down**2 * cv2.Sobel(smooth, -1, 0, 2, ksize=1) + across**2 * cv2.Sobel(smooth, -1, 2, 0, ksize=1)
    assert reader.sharpened(grey) == pytest.approx(smooth - laplacian, abs=0.01)


def test_augmentation_rotates_about_the_centre():
    image = cv2.blur(np.random.default_rng(0).random((32, 32), np.float32), (5, 5))
    angle = np.random.default_rng(1).uniform(0, 360)
    theirs = cv2.warpAffine(image, cv2.getRotationMatrix2D((15.5, 15.5), angle, 1), (32, 32))
    assert augment_images(image[None], np.random.default_rng(1), 1, shift=0)[0] == pytest.approx(theirs, abs=0.02)
