"""The state of an attached MuJoCo is MuJoCo's own, and MuJoCo runs as it would alone."""

import gc

import mujoco
import numpy as np
import pytest
from mujoco import mj_step as unwatched_step

import polysense as ps
from polysense.sim import mujoco_contacts
from polysense.sim.hosts import steps
from tests.hosts.scenes import FLOOR, MOTOR, PRESS, build, contact_forces, run, watch

# Every joint type, a tendon, a mocap body, several geoms on a body, and each number of friction dimensions.
ZOO = f"""{FLOOR}
<body name="puck" pos="0 0 0.03" euler="20 10 0"><freejoint/>
  <geom type="cylinder" size="0.03 0.01" condim="6"/><geom type="sphere" size="0.015" pos="0.03 0 0" condim="4"/>
</body>
<body name="ice" pos="0.3 0.3 0.02"><freejoint/>
  <geom type="ellipsoid" size="0.02 0.03 0.02" condim="1" priority="1"/>
</body>
<body name="arm" pos="0.3 0 0.15"><joint name="shoulder" type="ball"/>
  <geom type="capsule" fromto="0 0 0 0.1 0 0" size="0.01"/>
  <body name="forearm" pos="0.1 0 0">
    <joint name="elbow" axis="0 1 0" range="-60 60"/><joint name="reach" type="slide" axis="1 0 0" stiffness="50"/>
    <geom type="capsule" fromto="0 0 0 0.1 0.02 0" size="0.01"/>
  </body>
</body>
<body name="handle" mocap="true" pos="-0.3 0 0.2"><geom size="0.01"/></body>"""
TENDON = """<tendon><fixed name="cord"><joint joint="elbow" coef="1"/></fixed></tendon>
<actuator><position tendon="cord" kp="0.2"/></actuator>"""
OPTIONS = [
    f'cone="{cone}" integrator="{integrator}"'
    for cone in ("pyramidal", "elliptic")
    for integrator in ("Euler", "RK4", "implicit", "implicitfast")
]


def zoo(option=""):
    model, data = build(ZOO, TENDON, option)
    data.qvel[:6] = 0.5, 0.2, 0, 1, 2, 3
    data.ctrl[:] = 0.5
    return model, data


@pytest.mark.parametrize("option", OPTIONS)
def test_contact_forces_are_mujocos_own(option):
    model, data = zoo(option)
    senses = watch(model, data)
    owner = senses.host.indices.geom_bodies
    touched = set()
    for _ in range(20):
        normal = np.zeros(senses.state.forces.shape)
        net = np.zeros((len(normal), 3))
        for _ in range(10):
            mujoco.mj_step(model, data)
            for first, second, force, vector in contact_forces(model, data):
                normal[owner[first], owner[second]] += force / 10
                net[owner[second]] += vector
                net[owner[first]] -= vector
        senses.update()
        contacts = senses.state.contacts
        pushes = contacts["friction"] + contacts["normal"] * contacts["force"][:, None]
        np.subtract.at(net, contacts["a"], pushes)
        np.add.at(net, contacts["b"], pushes)
        assert senses.state.forces == pytest.approx(normal + normal.T, abs=1e-9)
        assert net == pytest.approx(0, abs=1e-9)
        touched |= {senses.host.names[body] for body in contacts["a"]}
    assert touched >= {"puck", "ice", "forearm"}


def test_poses_twists_and_joints_are_mujocos_own_at_every_substep():
    model, data = zoo()
    senses = watch(model, data)
    run(model, data, senses, 4)
    expected = []
    for substep in range(11):
        copy = data.__copy__()
        mujoco.mj_forward(model, copy)
        expected.append(copy)
        if substep < 10:
            mujoco.mj_step(model, data)
    senses.update()
    state = senses.state
    for row, copy in enumerate(expected):
        for name in ("puck", "arm", "forearm", "handle"):
            body = copy.body(name)
            twist = np.zeros(6)
            mujoco.mj_objectVelocity(model, copy, mujoco.mjtObj.mjOBJ_XBODY, body.id, twist, 0)
            pose = np.column_stack([body.xmat.reshape(3, 3), body.xpos])
            assert state.substep_poses[row, state.layout.index(name), :3] == pytest.approx(pose, abs=1e-12)
            assert state.twists[row, state.layout.index(name)] == pytest.approx(np.roll(twist, 3), abs=1e-12)
        joints = [copy.joint(name) for name in ("elbow", "reach")]
        assert state.joints[row].tolist() == [[joint.qpos[0] for joint in joints], [joint.qvel[0] for joint in joints]]
    efforts = [copy.joint("elbow").qfrc_actuator[0] for copy in expected[:10]]
    assert state.efforts == pytest.approx([np.mean(efforts), 0])


@pytest.mark.parametrize("option", OPTIONS)
def test_the_trajectory_is_the_same_bit_for_bit(option):
    model, alone = zoo(option)
    mujoco.mj_step(model, alone, 200)
    model, data = zoo(option)
    run(model, data, watch(model, data), 20)
    for name in ("qpos", "qvel", "qacc_warmstart", "xpos", "efc_force"):
        assert getattr(data, name).tobytes() == getattr(alone, name).tobytes()


def split_step(model, data):
    mujoco.mj_step1(model, data)
    mujoco.mj_step2(model, data)


@pytest.mark.parametrize(
    ("step", "calls"),
    [
        (lambda model, data: mujoco.mj_step(model, data), 60),
        (lambda model, data: mujoco.mj_step(m=model, d=data, nstep=3), 20),
        (lambda model, data: mujoco.mj_step(model, data, 60), 1),
        (split_step, 60),
        (unwatched_step, 60),
    ],
)
def test_the_state_is_the_same_however_the_steps_are_taken(step, calls):
    model, data = zoo()
    reference = watch(model, data)
    run(model, data, reference, 6)
    model, data = zoo()
    senses = watch(model, data)
    periods = 0
    for _ in range(calls):
        step(model, data)
        periods += senses.update()
    assert periods == 6
    assert len(senses.state.contacts) > 0
    for name in reference.state.contacts.dtype.names:
        assert np.array_equal(senses.state.contacts[name], reference.state.contacts[name])
    assert np.array_equal(senses.state.substep_poses, reference.state.substep_poses)
    assert np.array_equal(senses.state.joints, reference.state.joints)


def test_steps_that_could_not_be_seen_are_an_error():
    model, data = zoo()
    senses = watch(model, data)
    unwatched_step(model, data, 10)
    with pytest.raises(ps.PolysenseError, match="10 steps that were not seen"):
        senses.update()


def test_unread_steps_do_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(steps, "MAX_UNREAD_BYTES", 10**5)
    model, data = zoo()
    senses = watch(model, data)
    mujoco.mj_step(model, data, 2000)
    with pytest.raises(ps.PolysenseError, match="no call of update"):
        senses.update()
    senses.reset()
    run(model, data, senses, 1)


def test_mujoco_is_left_as_it_was_found():
    gc.collect()
    model, data = zoo()
    other = mujoco.MjData(model)
    with watch(model, data) as first:
        second = watch(model, data, rate=100)
        mujoco.mj_step(model, other, 10)
        assert first.update() == 0
        mujoco.mj_step(model, data, 10)
        assert (first.update(), second.update()) == (1, 2)
    assert mujoco.mj_step is not unwatched_step
    del second
    gc.collect()
    assert mujoco.mj_step is unwatched_step


def test_the_state_cannot_be_written_to():
    model, data = zoo()
    senses = watch(model, data)
    run(model, data, senses, 5)
    for name in ("poses", "substep_poses", "twists", "joints", "efforts", "contacts", "forces", "materials"):
        array = getattr(senses.state, name)
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[0]


def test_a_reset_of_the_data_begins_an_episode():
    model, data = build(PRESS, MOTOR)
    senses = watch(model, data)
    run(model, data, senses, 5)
    mujoco.mj_resetData(model, data)
    assert senses.update() == 0
    assert senses.info["time"] == 0
    assert senses.state.poses[senses.state.layout.index("finger"), 2, 3] == 0.06
    run(model, data, senses, 1)
    assert senses.info["time"] == 0.02


def test_an_edit_to_the_model_is_followed_at_a_reset():
    model, data = build(PRESS, MOTOR)
    senses = watch(model, data)
    layout = senses.host.layout
    senses.reset()
    assert senses.host.layout is layout
    model.geom("tip").size[0] = 0.03
    model.opt.timestep = 0.001
    senses.reset()
    assert senses.state.layout.solids[layout.index("finger")].size == pytest.approx(0.06)
    assert senses.state.substeps == 20


def test_a_memory_layout_that_differs_is_refused(monkeypatch):
    monkeypatch.setitem(mujoco_contacts._FIELDS, "mu", "f4")
    mujoco_contacts._make_record_type.cache_clear()
    try:
        with pytest.raises(ps.PolysenseError, match=f"cannot work with MuJoCo {mujoco.__version__}"):
            mujoco_contacts.check_contact_layout.__wrapped__()
    finally:
        mujoco_contacts._make_record_type.cache_clear()
