"""What a COLLADA file says of its unit, its up axis and its parts."""

import numpy as np
import pytest
import trimesh

from polysense import MeshError, load_object, load_robot
from tests.assets.test_mesh_polygons import save, write_polylist

# A tetrahedron that reaches 1 to the right, 2 away from the viewer and 4 up, in each convention of the specification.
TIPS = {
    "Z_UP": [(1, 0, 0), (0, 2, 0), (0, 0, 4)],
    "Y_UP": [(1, 0, 0), (0, 0, -2), (0, 4, 0)],
    "X_UP": [(0, -1, 0), (0, 0, -2), (4, 0, 0)],
}
FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
INCH = '<unit name="inch" meter="0.0254"/>'


def save_tetrahedron(folder, asset, up="Z_UP", **more):
    return save(folder / "a.dae", write_polylist(np.array([(0, 0, 0), *TIPS[up]]), FACES, asset=asset, **more))


@pytest.mark.parametrize(("stated", "up"), [*((up, up) for up in TIPS), (" Z_UP\n", "Z_UP"), (None, "Y_UP")])
def test_an_object_stands_up(tmp_path, stated, up):
    thing = load_object(save_tetrahedron(tmp_path, INCH + (f"<up_axis>{stated}</up_axis>" if stated else ""), up))
    expected = np.array([1, 2, 4]) * 0.0254
    assert np.ptp(thing.corners, axis=0) == pytest.approx(expected)
    assert thing.inertial.centre == pytest.approx(-expected / 4)


def test_a_urdf_takes_the_unit_and_ignores_the_up_axis(tmp_path):
    save_tetrahedron(tmp_path, f"{INCH}<up_axis>Y_UP</up_axis>", "Y_UP")
    link = '<link name="a"><collision><geometry><mesh filename="a.dae"/></geometry></collision></link>'
    robot = load_robot(save(tmp_path / "a.urdf", f'<robot name="r">{link}</robot>'))
    assert np.ptp(robot.links[0].solid.corners, axis=0) == pytest.approx(np.array([1, 4, 2]) * 0.0254)


@pytest.mark.parametrize(
    ("asset", "arguments", "size"),
    [
        (INCH, {}, 0.1016),
        (INCH, {"units": "in"}, 0.1016),
        (INCH, {"units": "cm"}, 0.04),
        (INCH, {"size": 0.3}, 0.3),
        ('<unit meter="1"/>', {"units": "cm"}, 0.04),
        ('<unit meter="0,01"/>', {}, 0.04),
    ],
)
def test_a_unit_is_applied_once(tmp_path, asset, arguments, size):
    assert load_object(save_tetrahedron(tmp_path, asset), **arguments).size == pytest.approx(size)


@pytest.mark.parametrize(
    ("asset", "cause"),
    [('<unit meter="0"/>', "unit of 0 m"), ("<up_axis>UP</up_axis>", "up axis UP"), ("", "4 m across.*probably in in")],
)
def test_bad_metadata_is_refused(tmp_path, asset, cause):
    with pytest.raises(MeshError, match=cause):
        load_object(save_tetrahedron(tmp_path, asset))


def test_a_mirrored_copy_is_a_body_and_a_missing_part_is_reported(tmp_path, caplog):
    node = """<instance_geometry url="#g"/><instance_geometry url="other.dae#lid"/>
        <node><translate>-1 0 0</translate><scale>-1 1 1</scale><instance_geometry url="#g"/></node>"""
    thing = load_object(save_tetrahedron(tmp_path, INCH, node=node))
    assert thing.inertial.amount == pytest.approx(2 * 8 / 6 * 0.0254**3)
    assert "other.dae#lid" in caplog.text


def test_a_file_from_another_writer(tmp_path):
    trimesh.creation.box((0.02, 0.08, 0.04)).export(tmp_path / "a.dae")  # it states Y_UP
    assert np.ptp(load_object(tmp_path / "a.dae").corners, axis=0) == pytest.approx((0.02, 0.04, 0.08))


def test_a_part_outlives_its_missing_material(tmp_path, caplog):
    node = """<instance_geometry url="#g"><bind_material><technique_common>
        <instance_material symbol="m" target="#paint"/></technique_common></bind_material></instance_geometry>"""
    assert load_object(save_tetrahedron(tmp_path, INCH, node=node)).size == pytest.approx(0.1016)
    assert "material #paint" in caplog.text
