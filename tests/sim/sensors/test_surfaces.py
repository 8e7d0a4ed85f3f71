"""Signed distances, beside the distance to a mesh."""

import numpy as np
import point_cloud_utils as pcu
import pytest

import polysense as ps
from polysense.assets import primitives
from polysense.assets.geometry.colliders import Collider, capsule
from polysense.core.transforms import transform_points
from polysense.sim.layout import Body, Layout
from polysense.sim.sensors.surfaces import pack_collider_sdfs, pack_sdfs, signed_distance

FRAME = ps.pose((0.3, -0.2, 0.1), (0.4, 0.5, 0.6))
SCALE = 0.1
WEDGE = np.array([(x, y, z) for y in (-1, 1) for x, z in ((1, 0), (-1, 0.1), (-1, -0.1))], float)
PIECES = {
    "box": (Collider("box", np.array([0.5, 0.3, 0.2])), primitives.slab((1, 0.6, 0.4))),
    "sphere": (Collider("sphere", np.array([0.5])), primitives.ellipsoid(0.5, rings=48)),
    "capsule": (capsule((0, 0, 0), (0.5, 0, 0), 0.3), primitives.limb(((0, 0, 0), 0.3), ((0.5, 0, 0), 0.3), rings=48)),
    "hull": (Collider("hull", WEDGE), primitives.Part(WEDGE)),
}


def compare_distances(kind, pack):
    """Our distances at random points, and the true ones from a mesh, for a piece that is posed and scaled."""
    collider, part = PIECES[kind]
    vertices, faces = primitives.hull_mesh(transform_points(FRAME, part.points))
    shape = ps.Shape([ps.Surface(vertices, faces)], colliders=[collider.placed(FRAME)], exact_colliders=True)
    sdfs, values = pack(Layout([Body("frame"), Body("piece", ps.Object("a", shape, ps.MATERIALS["wood"], SCALE))]), [1])
    points = np.random.default_rng(0).normal(FRAME[:3, 3], 0.7, (2000, 3))
    distances, nearest_faces, _ = pcu.closest_points_on_mesh(points, vertices, faces)
    a, b, c = vertices[faces[nearest_faces]].transpose(1, 0, 2)
    ours = np.array([signed_distance(sdfs[1], values, tuple(point * SCALE)) for point in points])
    is_inside = (np.einsum("ni,ni->n", points - a, np.cross(b - a, c - a)) < 0) & (distances < 0.5)
    return ours, SCALE * distances, is_inside


@pytest.mark.parametrize("kind", ["box", "sphere", "capsule"])
def test_a_primitives_sdf_is_exact(kind):
    ours, distances, is_inside = compare_distances(kind, pack_sdfs)
    assert is_inside.sum() > 20
    assert ours == pytest.approx(np.where(is_inside, -distances, distances), abs=1e-4)


@pytest.mark.parametrize(("pack", "least_share"), [(pack_sdfs, 0.09), (pack_collider_sdfs, 0.55)])
def test_a_hulls_sdf_never_overestimates_and_bevels_tighten_it(pack, least_share):
    ours, distances, _ = compare_distances("hull", pack)
    assert (np.abs(ours) <= distances + 1e-6).all()
    assert (np.abs(ours) >= least_share * distances - 1e-6).all()
