"""Modal analysis of the awkward solids that other people's scenes hold."""

import numpy as np
import pytest

from polysense.assets import primitives
from polysense.assets.geometry.modes import MODES
from polysense.assets.shape import Shape, Surface

POISSON = 0.3
# Of a free square plate: w L² sqrt(density x thickness / rigidity), from Leissa, Vibration of Plates (1969).
FREE_PLATE = 13.47
FREE_BEAM = 4.730**2


def make_shape(*boxes):
    """From each box's sides and centre."""
    meshes = [primitives.hull_mesh(primitives.slab(sides).at(centre).points) for sides, centre in boxes]
    return Shape([Surface(*primitives.union(meshes))])


@pytest.mark.parametrize(("side", "thickness"), [(100, 0.1), (20, 0.02), (0.3, 2e-4)])
def test_a_huge_slab_or_a_thin_sheet_rings_as_a_plate(side, thickness):
    modes = make_shape(((side, side, thickness), (0, 0, 0))).modes(POISSON)
    expected = FREE_PLATE * thickness / side**2 / np.sqrt(12 * (1 - POISSON**2))
    assert modes.frequencies[0] == pytest.approx(expected, rel=0.03)


def test_a_wire_rings_as_a_beam():
    modes = make_shape(((4, 0.002, 0.002), (0, 0, 0))).modes(POISSON)
    assert modes.frequencies[:2] == pytest.approx(FREE_BEAM * 0.002 / np.sqrt(12) / 4**2, rel=0.03)


@pytest.mark.slow
def test_of_small_pieces_that_lie_far_apart_the_largest_rings():
    largest = ((0.012, 0.01, 0.008), (0.4, 0.5, 0.1))
    others = [((0.005,) * 3, centre) for centre in ((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1))]
    together = make_shape(*others, largest).modes(POISSON)
    assert together.frequencies == pytest.approx(make_shape(largest).modes(POISSON).frequencies, rel=0.01)


@pytest.mark.slow
def test_a_room_whose_walls_are_thinner_than_any_voxel_rings_as_a_shell():
    walls = [((0.01, 4, 2), (x, 0, 1)) for x in (-2, 2)] + [((4, 0.01, 2), (0, y, 1)) for y in (-2, 2)]
    modes = make_shape(((4, 4, 0.01), (0, 0, 0)), *walls).modes(POISSON)
    free_floor = FREE_PLATE * 0.01 / 4**2 / np.sqrt(12 * (1 - POISSON**2))
    assert modes.shapes.shape[2] == MODES and np.isfinite(modes.shapes).all()
    assert 0.2 * free_floor < modes.frequencies[0] < 5 * free_floor
