"""A compact box's modes, beside an exact solution and beside finite elements."""

import numpy as np
import pytest

import polysense as ps
from polysense.assets.geometry.modes import box, compute_solid_modes
from polysense.core.transforms import transform_points


@pytest.mark.parametrize("poisson", [0.2, 0.35, 0.48])
def test_a_square_prism_has_lames_exact_mode(poisson):
    side = 0.04
    frequencies = ps.box((side, side, 0.03)).modes(poisson).frequencies
    shear_wave_speed = np.sqrt(1 / (2 * (1 + poisson)))
    exact = np.sqrt(2) * np.pi * shear_wave_speed / side
    assert np.abs(frequencies / exact - 1).min() < 1e-6


def test_a_turned_box_agrees_with_finite_elements():
    half_extents = np.array([0.5, 0.7, 0.9])
    pose = ps.pose((1, 2, 3), (0.3, 0.5, 0.7))
    shape = ps.box(2 * half_extents)
    elements = compute_solid_modes(transform_points(pose, shape.vertices), shape.faces, 0.3, 8 * half_extents.prod())
    ritz = box.compute_box_modes(half_extents, pose, 0.3)
    assert ritz.frequencies[:10] == pytest.approx(elements.frequencies[:10], rel=0.03)
    corner = transform_points(pose, half_extents)
    own, theirs = (each.shapes[np.linalg.norm(each.nodes - corner, axis=1).argmin(), :, 0] for each in (ritz, elements))
    assert own * np.sign(own @ theirs) == pytest.approx(theirs, abs=0.05 * float(np.linalg.norm(theirs)))


@pytest.mark.parametrize("half_extents", [(1, 1, 2), (1, 2, 2)])
def test_the_degree_suffices_up_to_the_greatest_aspect_ratio(half_extents, monkeypatch):
    arguments = (np.array(half_extents, float), np.eye(4), 0.3)
    usual = box.compute_box_modes(*arguments).frequencies
    monkeypatch.setattr(box, "DEGREE", 12)
    monkeypatch.setattr(box, "_make_basis", box._make_basis.__wrapped__)
    assert usual == pytest.approx(box.compute_box_modes(*arguments).frequencies, rel=0.01)
