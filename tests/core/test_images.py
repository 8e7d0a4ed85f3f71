"""Image processing, against OpenCV."""

import cv2
import numpy as np
import pytest

from polysense.core import images
from polysense.core.drawing import draw_polylines, draw_text
from polysense.core.signals.colour_maps import apply_inferno

KINDS = [((47, 60, 3), np.uint8), ((48, 64), np.uint8), ((47, 60), np.float32), ((5, 1), np.uint16)]
SIZES = [(32, 24), (16, 16), (7, 33), (1, 1), (60, 47), (100, 90), (128, 10)]


@pytest.fixture(params=KINDS, ids=str)
def image(request):
    shape, dtype = request.param
    return np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)


def assert_same_to_rounding(ours, theirs):
    assert ours.shape == theirs.shape and ours.dtype == theirs.dtype
    errors = ours.astype(float) - theirs
    assert np.abs(errors).max() <= (0.01 if ours.dtype.kind == "f" else 1)
    if len(np.unique(theirs)) > 50:  # enough values to tell rounding from truncation
        assert abs(errors.mean()) < 0.3


@pytest.mark.parametrize("size", SIZES)
def test_resizing_matches_opencv(image, size):
    assert_same_to_rounding(images.resize_area(image, *size), cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    assert_same_to_rounding(images.resize_linear(image, *size), cv2.resize(image, size))
    assert np.array_equal(images.resize_nearest(image, *size), cv2.resize(image, size, interpolation=cv2.INTER_NEAREST))


@pytest.mark.parametrize("box", [(1, 1), (3, 3), (20, 20), (4, 7), (150, 150)])
def test_box_blur_matches_opencv(image, box):
    assert_same_to_rounding(images.box_blur(image, *box), cv2.blur(image, box))


def test_separable_filters_match_opencv(image):
    image = image.astype(np.float32)
    vertical = np.array([0.1, -0.4, 0.2, 0.3, 0.7])
    horizontal = np.array([-1.0, 0.5, 2.0])
    theirs = cv2.sepFilter2D(image, -1, horizontal, vertical)
    assert_same_to_rounding(images.filter_separable(image, vertical, horizontal), theirs)


def test_remap_matches_opencv_inside_and_beyond_the_edges(image):
    height, width = image.shape[:2]
    points = np.random.default_rng(1).uniform(-3, (width + 2, height + 2), (40, 50, 2))
    points = (np.rint(32 * points) / 32).astype(np.float32)  # OpenCV 4 resolves no finer
    assert_same_to_rounding(images.remap(image, points), cv2.remap(image, points, None, cv2.INTER_LINEAR))


def test_saturation_and_inferno_match_opencv():
    colours = np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8)
    colours[0, 0] = 0
    theirs = cv2.cvtColor(colours, cv2.COLOR_RGB2HSV)[..., 1]
    assert_same_to_rounding(images.compute_saturation(colours).astype(np.uint8), theirs)
    grey = np.arange(256, dtype=np.uint8)[None]
    assert np.array_equal(apply_inferno((grey + 0.5) / 255), cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)[..., ::-1])


def test_text_stands_on_its_baseline_and_lines_join_their_points():
    blank = np.zeros((30, 60, 3), np.uint8)
    text = draw_text(blank, "H H", (10, 20), 14, (255, 0, 0))
    rows, columns = np.nonzero(text[..., 0])
    assert rows.max() == 19 and 10 <= columns.min() <= 12 and columns.max() > 28
    assert not text[..., 1:].any() and not blank.any()
    line = draw_polylines(60, 30, (0, 0, 0), [(np.array([[5.0, 12], [50, 12]]), (0, 200, 0))])
    assert line[:, 6:50, 1].sum(0) == pytest.approx(200, abs=1) and line[11:14].sum() == line.sum()
