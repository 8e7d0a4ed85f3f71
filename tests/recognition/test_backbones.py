"""Feature extractors for images."""

import cv2
import numpy as np
import pytest

from polysense import PolysenseError
from polysense.recognition import backbone


def test_polar_features_are_invariant_to_rotation_and_translation_but_not_to_shape():
    def polygon(sides, angle=0.0, shift=0):
        corners = 150 + shift + 80 * np.exp(1j * (angle + np.arange(sides) * 2 * np.pi / sides)).view(float)
        return cv2.fillPoly(np.full((299, 299, 3), 200, np.uint8), [corners.reshape(-1, 2).astype(int)], (200, 30, 30))

    square, turned, five = backbone()(np.array([polygon(4), polygon(4, 0.6, 15), polygon(5)]))
    assert np.linalg.norm(square - turned) < 0.4 * np.linalg.norm(square - five)
    assert np.isfinite(backbone()(np.zeros((40, 60, 3), np.uint8))).all()


@pytest.mark.slow
def test_inception_gives_pretrained_features():
    try:
        see = backbone("timm/inception_v3.tv_in1k")
    except PolysenseError as error:
        assert "cannot fetch" in str(error)
        pytest.skip(str(error))
    from skimage import data

    cat, mirrored, rocket = (
        see(np.ascontiguousarray(each)) for each in (data.cat(), data.cat()[:, ::-1], data.rocket())
    )
    assert cat.shape == (2048,) and np.corrcoef(cat, mirrored)[0, 1] > 0.8 > 0.5 > np.corrcoef(cat, rocket)[0, 1]
