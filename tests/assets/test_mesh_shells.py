"""Files of several shells: nested, inside out, touching or overlapping."""

import numpy as np
import pytest
import trimesh

from polysense import load_object
from polysense.assets.geometry.remeshing import contains_points


def make_box(size, centre=(0, 0, 0)):
    """Triangles (12, 3, 3), from lengths in cm."""
    return (trimesh.creation.box(np.broadcast_to(size, 3)).triangles + centre) / 100


def invert(triangles):
    return triangles[:, ::-1]


def flip_some(triangles, *rows):
    triangles = triangles.copy()
    triangles[list(rows)] = invert(triangles[list(rows)])
    return triangles


def load(folder, shells, kind="stl"):
    points = np.concatenate(shells).reshape(-1, 3)
    trimesh.Trimesh(points, np.arange(len(points)).reshape(-1, 3), process=False).export(folder / f"a.{kind}")
    return load_object(folder / f"a.{kind}")


OUTER = make_box(6)
CAVITY = invert(make_box(4))
# The shells, the volume in cm³, the area in cm², and whether the centre of the bounding box is in the material.
CASES = {
    "hollow": ([OUTER, CAVITY], 152, 312, False),
    "hollow, stray triangles": ([flip_some(OUTER, 0, 7), flip_some(CAVITY, 0)], 152, 312, False),
    "hollow, mirrored": ([invert(CAVITY), invert(OUTER)], 152, 312, False),
    "two cavities": ([OUTER, *(invert(make_box(2, (x, 0, 0))) for x in (-1.5, 1.5))], 200, 264, True),
    "rattle": ([OUTER, CAVITY, make_box(2)], 160, 336, True),
    "rattle, bead inside out": ([OUTER, CAVITY, invert(make_box(2))], 160, 336, True),
    "buried part": ([OUTER, make_box(4)], 216, 216, True),
    "apart, small one inside out": ([make_box(4), invert(make_box(3, (8, 0, 0)))], 91, 150, False),
    "apart, equal and opposite": ([make_box(3), invert(make_box(3, (8, 0, 0)))], 54, 108, False),
    "hollow beside an inverted hollow": ([OUTER, CAVITY, invert(OUTER) + 0.1, invert(CAVITY) + 0.1], 304, 624, False),
    "overlapping": ([make_box(4), make_box(4, (2, 0, 0))], 96, 128, True),
    "overlapping, one inside out": ([make_box(4), invert(make_box(2, (2, 0, 0)))], 68, 104, True),
    "three crossed bars": ([make_box(size) for size in ((6, 2, 2), (2, 6, 2), (2, 2, 6))], 56, 120, True),
    "rod through a hollow": ([OUTER, CAVITY, make_box((20, 2, 2))], 152 + 72, 312 + 112 + 32 - 8, True),
    "sharing a face": ([make_box(2), make_box(2, (2, 0, 0)), make_box(2, (4, 0, 0))], 24, 56, True),
    "sharing a face, one inside out": ([make_box(4), invert(make_box((2, 4, 4), (3, 0, 0)))], 96, 128, True),
    "sharing an edge, one inside out": ([make_box(4), invert(make_box((2, 2, 4), (3, 3, 0)))], 80, 136, True),
    "twice over": ([OUTER, OUTER], 216, 216, True),
    "two-sided": ([np.stack([OUTER, invert(OUTER)], axis=1).reshape(-1, 3, 3)], 216, 216, True),
}


@pytest.mark.parametrize("case", CASES)
def test_volume_area_and_inside(tmp_path, case):
    shells, volume, area, is_centre_inside = CASES[case]
    thing = load(tmp_path, shells)
    assert thing.kilograms == pytest.approx(thing.material.density * volume * 1e-6, rel=1e-4)
    assert thing.shape.sheet.amount * thing.scale**2 == pytest.approx(area * 1e-4, rel=1e-4)
    assert contains_points(thing.shape.vertices, thing.shape.faces, np.full((2, 3), 1e-3)).all() == is_centre_inside


@pytest.mark.parametrize("case", ["hollow, stray triangles", "rattle", "overlapping", "sharing a face"])
def test_the_order_of_the_triangles_does_not_matter(tmp_path, case):
    shells, volume, _, _ = CASES[case]
    for seed in range(10):
        shuffled = np.random.default_rng(seed).permutation(np.concatenate(shells))
        assert load(tmp_path, [shuffled], "ply").inertial.amount == pytest.approx(volume * 1e-6, rel=1e-4)


def test_overlapping_boxes_have_the_inertia_and_the_distances_of_the_box_that_they_make(tmp_path):
    thing = load(tmp_path, [make_box((5, 4, 3), (-0.5, 0, 0)), invert(make_box((3, 4, 3), (1.5, 0, 0)))])
    squares = np.square([0.06, 0.04, 0.03])
    assert thing.inertial.centre == pytest.approx(0, abs=1e-7)
    assert thing.inertial.gyration == pytest.approx(np.diag(squares.sum() - squares) / 12, abs=1e-9)
    values, origin, step = thing.shape.sdf
    centre = tuple(np.round(-origin / step).astype(int))  # where a buried face was
    assert values[centre] * thing.scale == pytest.approx(-0.015, abs=step * thing.scale)


def test_a_body_in_the_hole_of_a_ring_is_no_cavity(tmp_path):
    ring = trimesh.creation.torus(0.04, 0.012)
    thing = load(tmp_path, [ring.triangles, invert(make_box(2))])
    assert thing.inertial.amount == pytest.approx(ring.volume + 8e-6, rel=1e-4)


@pytest.mark.slow
def test_shells_with_holes(tmp_path):
    ball = trimesh.creation.icosphere(3, 0.03)
    holed = ball.triangles[ball.triangles_center[:, 2] < 0.0295]
    apart = load(tmp_path, [holed, invert(holed * 0.8 + (0.08, 0, 0))])
    assert apart.inertial.amount == pytest.approx(ball.volume * (1 + 0.8**3), rel=0.02)
    hollow = load(tmp_path, [holed, invert(ball.triangles * 0.7)])
    assert hollow.inertial.amount == pytest.approx(ball.volume * (1 - 0.7**3), rel=0.02)


def test_a_bore_that_is_not_welded_to_its_tube_still_faces_inwards(tmp_path):
    tube = trimesh.creation.annulus(0.005, 0.02, 0.1)
    is_bore = (np.linalg.norm(tube.triangles[..., :2], axis=2) < 0.006).all(1)
    shape = load(tmp_path, [tube.triangles[~is_bore], tube.triangles[is_bore] * (0.999, 0.999, 1)]).shape
    assert np.linalg.det(shape.vertices[shape.faces]).sum() / 6 * 0.1**3 == pytest.approx(tube.volume, rel=1e-3)


def test_a_two_sided_fin_encloses_nothing(tmp_path):
    fin = np.array([[OUTER[0, 0], (0.1, 0.1, 0.1), (0.1, 0.1, 0.09)]])
    assert load(tmp_path, [OUTER, fin, invert(fin)]).inertial.amount == pytest.approx(216e-6, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_random_boxes_weigh_as_much_as_the_cells_that_they_cover(tmp_path, seed):
    rng = np.random.default_rng(seed)
    covered = np.zeros((6, 6, 6), dtype=bool)
    boxes = []
    for _ in range(8):
        lower = rng.integers(0, 4, 3)
        size = rng.integers(1, 4, 3)
        covered[tuple(map(slice, lower, lower + size))] = True
        boxes.append(make_box(size, lower + size / 2))
    assert load(tmp_path, boxes).inertial.amount == pytest.approx(covered.sum() * 1e-6, rel=1e-4)


def test_a_two_sided_bowl_stays_empty(tmp_path):
    bowl = make_box(4, (8, 0, 0))[2:]
    assert load(tmp_path, [OUTER, bowl, invert(bowl)]).inertial.amount == pytest.approx(216e-6, rel=1e-4)


def test_many_cavities_and_inverted_bodies(tmp_path):
    centres = np.argwhere(np.ones((4, 4, 4))) - 1.5
    cavities = [invert(make_box(0.5, centre)) for centre in centres]
    bodies = [invert(make_box(0.25, centre)) for centre in centres[::2]]
    expected = 216 - 64 * 0.5**3 + 32 * 0.25**3
    assert load(tmp_path, [*bodies, OUTER, *cavities]).inertial.amount == pytest.approx(expected * 1e-6, rel=1e-5)
