"""The bodies, geometry and names of an attached PyBullet are those that PyBullet has."""

import math

import numpy as np
import pytest
import trimesh

import polysense as ps
from polysense.core.transforms import transform_points
from tests.hosts.pybullet_scenes import PRESS_NAMES, add_box, add_chain, connect, list_links, p, press, run, watch
from tests.hosts.scenes import FLOOR, build

TILTED = p.getQuaternionFromEuler((0.3, 0.2, 0.7))
TETRAHEDRON = [(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0), (0, 0, 0.1)]
HALF_MARGIN = 5e-4  # m: Bullet rounds a primitive's edge by 0.41 of its margin, and grows a hull by all of it
OFFSETS = {"baseInertialFramePosition": (0.01, -0.02, 0.03), "baseInertialFrameOrientation": TILTED}


def world_surface(senses, name):
    vertices, faces = senses.host.collision_surface(name)
    return transform_points(senses.state.poses[senses.state.layout.index(name)], vertices), faces


def gaps_to_bullets_surface(client, senses, index):
    """Bullet's own signed distance from its link to the middle of some of our triangles for it, in metres."""
    body, link = list_links(client)[index]
    vertices, faces = world_surface(senses, senses.host.names[index])
    probe = client.createMultiBody(1, client.createCollisionShape(p.GEOM_SPHERE, radius=0.002))
    gaps = []
    for point in vertices[faces[:: max(len(faces) // 40, 1)]].mean(1):
        client.resetBasePositionAndOrientation(probe, point, TILTED)
        gaps.append(min(found[8] for found in client.getClosestPoints(body, probe, 1, link)) + 0.002)
    client.removeBody(probe)
    return np.abs(gaps)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (p.GEOM_BOX, {"halfExtents": (0.01, 0.02, 0.03), "collisionFramePosition": (0.1, 0, 0)}),
        (p.GEOM_SPHERE, {"radius": 0.03}),
        (p.GEOM_CAPSULE, {"radius": 0.02, "height": 0.1, "collisionFrameOrientation": TILTED}),
        (p.GEOM_CYLINDER, {"radius": 0.02, "height": 0.1}),
        (p.GEOM_MESH, {"vertices": TETRAHEDRON, "meshScale": (1, 2, 3)}),
        (p.GEOM_MESH, {"fileName": "duck_vhacd.obj", "meshScale": (0.1, 0.2, 0.1)}),
        (p.GEOM_MESH, {"fileName": "l_finger_tip.stl"}),
    ],
)
@pytest.mark.parametrize("frames", [{}, OFFSETS])
def test_a_created_shape_is_where_bullet_collides_it(kind, options, frames):
    client = connect(None)
    client.createMultiBody(1, client.createCollisionShape(kind, **options), -1, (1, 2, 3), TILTED, **frames)
    senses = watch(client)
    assert senses.state.poses[0, :3, 3] == pytest.approx([1, 2, 3], abs=1e-6)
    assert gaps_to_bullets_surface(client, senses, 0).max() < HALF_MARGIN
    assert ("Left out" in senses.host.report) == ("vertices" in options)  # which has no visual mesh to give


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "scaling"),
    [
        ("franka_panda/panda.urdf", 1),
        ("kuka_iiwa/model.urdf", 1),
        ("a1/a1.urdf", 1),
        ("r2d2.urdf", 0.5),
        ("duck_vhacd.urdf", 2),
        ("tray/traybox.urdf", 0.5),
        ("objects/mug.urdf", 1),
    ],
)
def test_every_link_of_a_published_model_is_where_bullet_collides_it(file, scaling):
    client = connect(None)
    body = client.loadURDF(file, (1, 2, 3), TILTED, globalScaling=scaling)
    for joint in range(client.getNumJoints(body)):
        client.resetJointState(body, joint, 0.03)
    senses = watch(client)
    assert senses.state.poses[0, :3, 3] == pytest.approx([1, 2, 3], abs=1e-6)
    for index, link in enumerate(list_links(client)):
        assert senses.host.layout.bodies[index].is_tangible == bool(client.getCollisionShapeData(*link))
        if senses.host.layout.bodies[index].is_tangible:
            assert gaps_to_bullets_surface(client, senses, index).max() < HALF_MARGIN
    assert "collision" not in senses.host.report


def write_urdf(folder, mesh, concave=False):
    geometry = f'<origin xyz="0.1 0 0" rpy="0.3 0 0"/><geometry><mesh filename="{mesh}" scale="1 2 -1"/></geometry>'
    (folder / "part.urdf").write_text(
        f"""<robot name="part"><link name="base">
        <inertial><mass value="0"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>
        <collision {'concave="yes"' * concave}>{geometry}</collision></link></robot>"""
    )
    return str(folder / "part.urdf")


@pytest.mark.parametrize("suffix", ["obj", "stl"])
@pytest.mark.parametrize("concave", [False, True])
def test_a_ring_has_its_hole_only_if_it_is_concave(tmp_path, suffix, concave):
    ring = trimesh.creation.annulus(0.03, 0.05, 0.02)
    ring.export(tmp_path / f"ring.{suffix}")
    client = connect(None)
    client.loadURDF(write_urdf(tmp_path, f"ring.{suffix}", concave))
    senses = watch(client)
    assert gaps_to_bullets_surface(client, senses, 0).max() < HALF_MARGIN
    collided = trimesh.Trimesh(*senses.host.collision_surface("part")).volume
    assert collided == pytest.approx(2 * (ring.volume if concave else math.pi * 0.051 * 0.0505 * 0.022), rel=0.02)
    shape = senses.host.layout.solids[0].shape
    assert trimesh.Trimesh(shape.vertices, shape.faces).volume == pytest.approx(2 * ring.volume, rel=1e-4)


def test_convex_concave_and_open_meshes_on_one_link(tmp_path):
    cubes = [trimesh.creation.box((0.02, 0.02, 0.02)).apply_translation((x, 0, 0)) for x in (0, 0.05)]
    trimesh.Scene(cubes).export(tmp_path / "pair.obj")
    trimesh.Trimesh(cubes[0].vertices, cubes[0].faces[2:]).export(tmp_path / "cup.obj")
    parts = [("pair", ""), ("cup", 'concave="yes"'), ("pair", ""), ("cup", "")]
    collisions = "".join(
        f'<collision {concave}><origin xyz="0 {index / 10} 0"/><geometry><mesh filename="{name}.obj"/></geometry>'
        "</collision>"
        for index, (name, concave) in enumerate(parts)
    )
    (tmp_path / "parts.urdf").write_text(f'<robot name="parts"><link name="base">{collisions}</link></robot>')
    client = connect(None)
    client.loadURDF(str(tmp_path / "parts.urdf"), useFixedBase=True)
    senses = watch(client)
    assert len(senses.host.layout.solids[0].shape.colliders) == 6
    assert gaps_to_bullets_surface(client, senses, 0).max() < HALF_MARGIN
    assert "Left out" not in senses.host.report


def test_a_collada_mesh_has_its_unit(tmp_path):
    import pybullet_data

    client = connect(None)
    client.loadURDF(write_urdf(tmp_path, f"{pybullet_data.getDataPath()}/duck.dae"))
    senses = watch(client)
    assert gaps_to_bullets_surface(client, senses, 0).max() < HALF_MARGIN
    assert "Left out" not in senses.host.report


def test_a_mesh_file_that_has_gone_leaves_bullets_hull_and_a_note(tmp_path):
    trimesh.creation.box((0.1, 0.1, 0.1)).export(tmp_path / "box.stl")
    client = connect(None)
    client.loadURDF(write_urdf(tmp_path, "box.stl"))
    (tmp_path / "box.stl").unlink()
    senses = watch(client)
    assert gaps_to_bullets_surface(client, senses, 0).max() < HALF_MARGIN
    assert "the collision mesh file of part" in senses.host.report
    assert senses.host.layout.solids[0].shape.look


def test_a_compound_and_a_changed_margin():
    client = connect(None)
    sizes = {"radii": [0, 0.02], "halfExtents": [(0.01, 0.02, 0.03), (0, 0, 0)]}
    places = [(0, 0, 0), (0.1, 0, 0)]
    client.createMultiBody(
        1, client.createCollisionShapeArray([p.GEOM_BOX, p.GEOM_SPHERE], **sizes, collisionFramePositions=places)
    )
    client.createMultiBody(1, client.createCollisionShape(p.GEOM_MESH, vertices=TETRAHEDRON))
    client.changeDynamics(1, -1, collisionMargin=0.003)
    senses = watch(client)
    assert [collider.kind for collider in senses.host.layout.solids[0].shape.colliders] == ["box", "sphere"]
    assert gaps_to_bullets_surface(client, senses, 0).max() < 1e-4
    assert gaps_to_bullets_surface(client, senses, 1).max() < 4e-4


@pytest.mark.parametrize(
    "load",
    [
        lambda client: client.loadURDF("plane.urdf", (0, 0, -1)),
        lambda client: client.loadURDF("plane.urdf", (0, 0, -1), useMaximalCoordinates=True),
        lambda client: client.loadURDF("plane_implicit.urdf", (0, 0, -1)),
        lambda client: add_box(client, (50, 50, 0.5), (0, 0, -1.5), mass=0),
        lambda client: client.createMultiBody(
            0,
            client.createCollisionShape(p.GEOM_PLANE, planeNormal=(0, 1, 0)),
            basePosition=(0, 0, -1),
            baseOrientation=p.getQuaternionFromEuler((math.pi / 2, 0, 0)),
        ),
    ],
)
def test_a_plane_or_a_huge_box_is_a_ground(load):
    client = connect(None)
    load(client)
    state = watch(client).state
    assert state.layout.grounds == (0,)
    assert state.poses[0, :3, 2:] == pytest.approx(np.array([[0, 0], [0, 0], [1, -1]]), abs=1e-5)
    assert state.layout.solids[0].shape.look


@pytest.mark.slow
@pytest.mark.parametrize("is_mesh", [False, True])
def test_a_terrain_is_measured_under_whatever_lies_on_it_and_followed_when_it_is_replaced(is_mesh):
    def load(amplitude):
        x, y = np.meshgrid(np.linspace(-0.5, 0.5, 21), np.linspace(-0.25, 0.25, 11))
        z = amplitude * np.sin(3 * np.pi * x) * np.cos(4 * y)
        if is_mesh:
            corners = np.arange(z.size).reshape(z.shape)[:-1, :-1].ravel()
            indices = (corners[:, None] + [0, 1, 22, 0, 22, 21]).ravel().tolist()
            shape = client.createCollisionShape(
                p.GEOM_MESH, vertices=np.stack([x, y, z], -1).reshape(-1, 3), indices=indices
            )
        else:
            grid = {"numHeightfieldRows": 21, "numHeightfieldColumns": 11, "meshScale": (0.05, 0.05, 1)}
            shape = client.createCollisionShape(p.GEOM_HEIGHTFIELD, heightfieldData=z.ravel().tolist(), **grid)
        client.createMultiBody(0, shape, basePosition=(1, 0, 0))
        add_box(client, (0.2, 0.2, 0.01), (1, 0, 0.03))

    client = connect(None)
    load(0.03)
    senses = watch(client)
    assert "the exact surface of body_0" in senses.host.report
    for amplitude in (0.03, -0.03):
        client.resetSimulation()
        load(amplitude)
        senses.reset()
        vertices, _ = world_surface(senses, "body_0")
        x, y, z = vertices[vertices[:, 2] > -0.1].T
        assert np.ptp(x) == pytest.approx(1, abs=0.003)
        assert z == pytest.approx(amplitude * np.sin(3 * np.pi * (x - 1)) * np.cos(4 * y), abs=0.0015)


@pytest.mark.parametrize("file", ["cube_small.urdf", "sphere_small.urdf", "duck_vhacd.urdf"])
def test_a_body_in_maximal_coordinates_is_like_its_multibody(file):
    client = connect(None)
    for is_maximal in (False, True):
        client.loadURDF(file, (1, 2, 3), TILTED, useMaximalCoordinates=is_maximal)
    senses = watch(client, {"multibody": 0, "rigid": 1})
    expected, found = (world_surface(senses, name)[0] for name in ("multibody", "rigid"))
    assert [found.min(0), found.max(0)] == pytest.approx(np.array([expected.min(0), expected.max(0)]), abs=0.003)
    assert senses.state.poses[1] == pytest.approx(senses.state.poses[0], abs=0.002)
    assert "link frame of rigid" in senses.host.report
    assert "any further links of rigid" in senses.host.report


def test_a_visual_shape_does_not_stand_in_for_a_collision_shape_of_another_size():
    client = connect(None)
    visual = client.createVisualShape(p.GEOM_SPHERE, radius=0.2)
    add_box(client, (0.05, 0.03, 0.02), (0, 0, 1), baseVisualShapeIndex=visual, useMaximalCoordinates=True)
    client.createMultiBody(0, -1, visual, useMaximalCoordinates=True)
    host = ps.attach(client)
    assert host.layout.solids[0].shape.extents == pytest.approx([0.1, 0.06, 0.04], abs=1e-3)
    assert not host.layout.bodies[1].is_tangible
    assert "the exact collision shape of body_0," in host.report


@pytest.mark.slow
@pytest.mark.parametrize("file", ["ant", "humanoid", "hopper"])
def test_mjcf_capsules_that_pybullet_cannot_describe_are_measured(file):
    client = connect(None)
    client.loadMJCF(f"mjcf/{file}.xml")
    for _ in range(5):
        client.stepSimulation()
    senses = watch(client)
    tangible = [i for i, body in enumerate(senses.host.layout.bodies) if body.is_tangible and not body.is_ground]
    assert len(tangible) >= 4
    for index in tangible:
        body, link = list_links(client)[index]
        radii = [shape[3][1] for shape in client.getVisualShapeData(body) if shape[1:3] == (link, p.GEOM_CAPSULE)]
        # Bullet leaves these capsules a margin of 4 cm. Its own distances to a thinner one disagree by the difference.
        ambiguity = 0.04 - min([0.04, *radii])
        assert gaps_to_bullets_surface(client, senses, index).max() < 0.002 + ambiguity
    assert "measured by a probe" in senses.host.report


def test_what_is_drawn_has_its_colour_and_a_faint_shape_is_not_drawn():
    client = connect(None)
    for rgba in ((1, 0, 0, 1), (0, 1, 0, 0.1)):
        client.createMultiBody(0, -1, client.createVisualShape(p.GEOM_SPHERE, radius=0.1, rgbaColor=rgba))
    client.loadURDF("duck_vhacd.urdf")
    senses = watch(client)
    red, faint, duck = senses.host.layout.bodies
    assert (red.is_tangible, faint.solid) == (False, None)
    assert red.solid.shape.look[0].colours[0].tolist() == [1, 0, 0]
    assert duck.solid.shape.look[0].texture is not None
    client.changeVisualShape(0, -1, rgbaColor=(0, 0, 1, 1))
    senses.reset()
    assert senses.host.layout.solids[0].shape.look[0].colours[0].tolist() == [0, 0, 1]


def test_mobility_mass_and_joints():
    client = connect()
    add_chain(client, [p.JOINT_FIXED, p.JOINT_PRISMATIC, p.JOINT_SPHERICAL], (0, 0, 1))
    add_chain(client, [p.JOINT_REVOLUTE], (1, 0, 1), base_mass=1)
    add_chain(client, [p.JOINT_FIXED], (2, 0, 1), base_mass=1)
    client.loadURDF("cartpole.urdf")
    box = add_box(client, (0.01, 0.02, 0.03), (3, 0, 1), mass=2, baseInertialFramePosition=(0.01, 0, 0))
    host = ps.attach(client)
    layout = host.layout
    mobilities = "fixed  fixed fixed jointed jointed  jointed jointed  free free  fixed jointed jointed  free"
    assert [body.mobility for body in layout.bodies] == mobilities.split()
    assert np.flatnonzero([not body.is_robot for body in layout.bodies]).tolist() == [0, 7, 8, 12]
    assert layout.parents.tolist() == [-1, -1, 1, 2, 3, -1, 5, -1, 7, -1, 9, 10, -1]
    assert layout.inertial(12).centre == pytest.approx([0.01, 0, 0])
    assert 2 * layout.inertial(12).gyration == pytest.approx(np.diag(client.getDynamicsInfo(box, -1)[2]))
    slider, pole = layout.joints[-2:]
    assert (slider.name, slider.unit, slider.limits, slider.effort) == ("slider_to_cart", "m", (-15, 15), 1000)
    assert (pole.body, pole.unit, pole.limits, pole.effort) == (11, "rad", (-math.inf, math.inf), math.inf)
    assert "1 spherical joint(s)" in host.report


def test_a_soft_body_is_left_out_and_reported():
    client = connect(None)
    client.resetSimulation(p.RESET_USE_DEFORMABLE_WORLD)
    client.setGravity(0, 0, -9.81)
    client.loadSoftBody("cloth_z_up.obj", basePosition=(0, 0, 0.01), scale=0.1, mass=0.1, useMassSpring=1)
    client.loadURDF("plane.urdf")
    senses = watch(client)
    run(client, senses, 3)
    assert senses.host.names == ("plane",)
    assert len(senses.state.contacts) == 0
    assert "1 soft body(s)" in senses.host.report


def test_copies_of_one_model_are_told_apart():
    client = connect()
    for file in ("cartpole.urdf", "cube_small.urdf") * 2:
        client.loadURDF(file)
    add_box(client, (1, 1, 1), (0, 0, 0))
    layout = ps.attach(client).layout
    assert layout.names == (
        *("plane", "slideBar", "cart", "pole", "cube"),
        *("physics_2/slideBar", "physics_2/cart", "physics_2/pole", "cube_2", "body_5"),
    )
    assert [joint.name for joint in layout.joints][1:3] == ["cart_to_pole", "physics_2/slider_to_cart"]
    host = ps.attach(client, names={"left": 1, "right": 3, "cube": 5}, materials={"right": "steel", "cube": "fruit"})
    assert [host.layout.index(name) for name in ("left", "left/pole", "right/pole", "cube", "cube_2")] == [
        1,
        3,
        7,
        9,
        4,
    ]
    assert [index for index, line in enumerate(host.report.splitlines()) if "given for" in line] == [4, 5, 7]


def test_mistakes_are_named():
    client = press()
    with pytest.raises(ps.InputError, match=r"for body 7, but PyBullet's bodies are \[0, 1, 2\]"):
        ps.attach(client, names={"cube": 7})
    with pytest.raises(ps.InputError, match="named both 'cube' and 'block'"):
        ps.attach(client, names={"cube": 1, "block": 1})
    with pytest.raises(ps.InputError, match="must map names to"):
        ps.attach(client, names={1: "cube"})
    with pytest.raises(ps.InputError, match="choose from: plane, cube, press/link1"):
        ps.attach(client, names=PRESS_NAMES, materials={"ball": "wood"})
    with pytest.raises(ps.InputError, match="has no bodies"):
        ps.attach(connect(None))
    with pytest.raises(ps.InputError, match="names= is for PyBullet"):
        ps.attach(*build(FLOOR), names={"floor": 0})
