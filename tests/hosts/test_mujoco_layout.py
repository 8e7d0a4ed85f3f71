"""Bodies, geometry and materials come from the host's model."""

import logging

import mujoco
import numpy as np
import pytest
import trimesh

import polysense as ps
from tests.hosts.scenes import FLOOR, MOTOR, PRESS, build

# An L, of three unit squares, 1 deep. Its hull has half a square more.
ELL = trimesh.boolean.union(
    [trimesh.creation.box(bounds=[(0, 0, 0), high]) for high in ((2, 1, 1), (1, 2, 1))], engine="manifold"
)
ELL_ASSET = (
    f'<mesh name="ell" scale="0.1 0.1 0.1" vertex="{" ".join(map(str, ELL.vertices.ravel()))}" '
    f'face="{" ".join(map(str, ELL.faces.ravel()))}"/>'
)


def body_of(host, name):
    return host.layout.bodies[host.layout.index(name)]


def mesh_of(solid):
    return trimesh.Trimesh(solid.shape.vertices * solid.scale, solid.shape.faces)


@pytest.mark.parametrize(
    "geom",
    [
        'type="sphere" size="0.03"',
        'type="box" size="0.01 0.02 0.03"',
        'type="capsule" size="0.01 0.04"',
        'type="cylinder" size="0.02 0.05"',
        'type="ellipsoid" size="0.01 0.02 0.04"',
    ],
)
def test_a_primitive_has_the_mass_and_inertia_that_mujoco_gives_it(geom):
    model, data = build(f'<body name="part"><freejoint/><geom {geom} pos="0.1 0 0.2" euler="30 40 0"/></body>')
    host = ps.attach(model, data)
    part = body_of(host, "part")
    mesh = mesh_of(part.solid)
    assert 1000 * mesh.volume == pytest.approx(model.body("part").mass[0], rel=0.006)
    assert mesh.center_mass == pytest.approx([0.1, 0, 0.2], abs=1e-6)
    gyration = part.inertial.gyration
    assert mesh.moment_inertia / mesh.volume == pytest.approx(gyration, abs=0.006 * gyration.max())


def test_a_mesh_is_its_true_shape_and_is_touched_on_its_hull():
    bodies = '<body name="part"><freejoint/><geom type="mesh" mesh="ell" pos="1 0 0"/></body>'
    host = ps.attach(*build(bodies, f"<asset>{ELL_ASSET}</asset>"))
    mesh = mesh_of(body_of(host, "part").solid)
    assert mesh.volume == pytest.approx(3e-3, rel=1e-4)
    assert mesh.bounds == pytest.approx(np.array([[1, 0, 0], [1.2, 0.2, 0.1]]), abs=1e-6)
    assert trimesh.Trimesh(*host.collision_surface("part")).volume == pytest.approx(3.5e-3, rel=1e-4)


def test_overlapping_geoms_make_one_solid_and_visual_ones_are_only_drawn():
    bodies = """<body name="cross"><freejoint/>
      <geom type="box" size="0.3 0.1 0.1"/><geom type="box" size="0.1 0.3 0.1"/>
      <geom size="1" contype="0" conaffinity="0" group="1" rgba="1 0 0 1"/></body>
      <body name="ghost"><geom size="0.1" contype="0" conaffinity="0"/></body><body name="frame"/>"""
    host = ps.attach(*build(bodies))
    cross = body_of(host, "cross").solid
    assert mesh_of(cross).volume == pytest.approx(5 * 0.2**3)
    assert [surface.colours[0].tolist() for surface in cross.shape.look] == [[1, 0, 0]]
    assert not body_of(host, "ghost").is_tangible
    assert body_of(host, "frame").solid is None
    with pytest.raises(ps.InputError, match=r"ghost has no collision geometry.*these have: cross"):
        host.collision_surface("ghost")


def test_a_height_field_lies_where_mujocos_rays_find_it():
    model, data = build(
        '<geom name="hill" type="hfield" hfield="h" pos="1 2 0.5"/>',
        '<asset><hfield name="h" nrow="5" ncol="7" size="0.6 0.4 0.3 0.1"/></asset>',
    )
    model.hfield_data[:] = np.random.default_rng(0).random(35)
    mujoco.mj_forward(model, data)
    mesh = mesh_of(body_of(ps.attach(model, data), "hill").solid)
    assert mesh.is_volume
    for x, y, z in mesh.triangles_center[mesh.face_normals[:, 2] > 0.01]:
        start = np.array([1 + x, 2 + y, 2.0])
        distance = mujoco.mj_ray(model, data, start, np.array([0, 0, -1.0]), None, 1, -1, np.zeros(1, np.int32))
        assert 2 - distance == pytest.approx(0.5 + z, abs=1e-6)


def test_bodies_are_told_apart_by_how_they_move():
    bodies = f"""{PRESS}<geom type="box" size="0.1 0.1 0.1" pos="1 0 0"/>
      <body name="frame" pos="0 1 0"><geom size="0.1"/>
        <body name="door"><joint name="hinge"/><geom size="0.1"/></body></body>
      <body name="target" mocap="true"/><body name="hand" pos="0 2 0"><freejoint/><geom size="0.1"/></body>"""
    host = ps.attach(*build(bodies, MOTOR + '<equality><weld body1="target" body2="hand"/></equality>'))
    found = {body.name: (body.mobility, body.is_robot) for body in host.layout.bodies if body.solid}
    assert found == {
        "cube": ("free", False),
        "finger": ("jointed", True),
        "frame": ("fixed", False),
        "door": ("jointed", False),
        "hand": ("jointed", True),
        "floor": ("fixed", False),
        "geom_1": ("fixed", False),
    }
    assert [host.names[ground] for ground in host.layout.grounds] == ["floor"]
    assert [(joint.name, joint.unit, joint.driven) for joint in host.layout.joints] == [
        ("lift", "m", True),
        ("hinge", "rad", False),
    ]


@pytest.mark.parametrize(
    ("density", "friction", "material"),
    [
        (40, 1, "foam"),
        (650, 1, "wood"),
        (1000, 1, "plastic"),
        (1100, 2, "rubber"),
        (2700, 1, "aluminium"),
        (8000, 2, "steel"),
    ],
)
def test_a_material_is_inferred_and_reported(density, friction, material):
    geom = f'<geom type="box" size="1 1 1" density="{density}" friction="{friction}"/>'
    host = ps.attach(*build(f'<body name="b"><freejoint/>{geom}</body>'))
    found = body_of(host, "b").solid.material
    assert (found.name, found.friction, found.odour) == (material, friction, {})
    assert host.report == f"b: {material}, inferred from {density} kg/m³ and friction {friction}"


def test_materials_are_given_by_body_geom_or_pattern():
    host = ps.attach(*build(PRESS, MOTOR), materials={"*": "steel", "CUBE": "fruit", "tip": ps.MATERIALS["rubber"]})
    found = {body.name: body.solid.material.name for body in host.layout.bodies if body.solid}
    assert found == {"cube": "fruit", "finger": "rubber", "floor": "steel"}
    assert "finger: rubber, given for 'tip'" in host.report


@pytest.mark.parametrize(
    ("materials", "message"),
    [
        ({"cub": "wood"}, "'cub' is for no body with geometry; choose from: cube, finger, floor"),
        ({"cube": "oak"}, "unknown material 'oak'"),
        ({"finger": "wood", "tip": "rubber"}, "both part of finger"),
        ("wood", "must map"),
    ],
)
def test_a_material_that_would_be_lost_is_refused(materials, message):
    with pytest.raises(ps.InputError, match=message):
        ps.attach(*build(PRESS, MOTOR), materials=materials)


def test_what_is_left_out_is_said_once(caplog):
    rope = """<flexcomp name="rope" type="grid" count="3 1 1" spacing="0.1 0.1 0.1" dim="1" radius="0.01">
      <edge equality="true"/></flexcomp>"""
    model, data = build(FLOOR + rope)
    with caplog.at_level(logging.WARNING, "polysense"):
        host = ps.attach(model, data)
        ps.attach(model, data)
    assert "Left out: 1 deformable" in host.report
    assert caplog.text.count("left out 1 deformable") == 1
    senses = ps.Senses(host, {"gyro": ps.Gyroscope("world")})
    mujoco.mj_step(model, data, 10)
    senses.update()
    assert data.ncon > 0
    assert len(senses.state.contacts) == 0


def test_what_is_no_simulation_is_refused():
    model, data = build(FLOOR)
    for arguments, message in [
        ((model,), "attach.model, data"),
        ((data, model), "attach.model, data"),
        ((build(FLOOR)[0], data), "not made from this MjModel"),
        (("scene.xml",), "found no MuJoCo data or PyBullet client in str"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.attach(*arguments)
